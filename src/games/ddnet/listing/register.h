/* The talk with a master that keeps one entry in its list. The entry is any JSON object. */
#pragma once

#include "games/context.h"
#include "games/ddnet/listing/challenge.h"
#include "model/listing.h"
#include "model/post.h"

enum { DDNET_ENTRY_MAX = 32 * 1024, DDNET_SECRET_LEN = 36 };

/* Where an entry is kept, and as what. */
struct ddnet_register_target {
    struct url url;
    struct addr address; /* The listener's IP, which may be a wildcard, and the public port. */
    char community_token[POST_HEADER_VALUE_MAX + 1];
};

/* One dialect in one family. */
struct ddnet_registration {
    bool active;
    bool may_be_listed; /* A post with a token has gone out, whatever came of it. */
    bool busy;          /* A post is under way. */
    bool stale;         /* Its result no longer matters. */
    bool hurried;       /* The last post did not wait for its turn. */
    bool sent_entry;
    bool has_new_token;
    int64_t sent_serial;
    unsigned failures;
    unsigned challenges_awaited;
    uint64_t due_ns;
    char token[DDNET_CHALLENGE_TOKEN_MAX + 1];
    struct listing_status status;
    enum listing_state logged; /* The failure of its own that the log has, or LISTING_OFF. */
};

/* Starts zeroed. */
struct ddnet_register {
    struct ddnet_register_target target;
    char secret[DDNET_SECRET_LEN + 1];
    char challenge_secret[DDNET_SECRET_LEN + 1];
    uint32_t connless_token;
    int64_t serial;
    int64_t accepted_serial;
    uint64_t next_change_ns;
    struct ddnet_registration registrations[REGISTRATIONS_MAX];
    size_t entry_len; /* 0 while nothing is to be listed. */
    char entry[DDNET_ENTRY_MAX];
};

/* Has this listed, in 0.7 too or not. Another target is a new entry, and the old one is deleted. */
void ddnet_register_offer(struct protocol_context *ctx, struct ddnet_register *reg,
                          const struct ddnet_register_target *target, const char *entry, size_t len,
                          bool sixup);
/* Deletes the entry, if there is one. */
void ddnet_register_withdraw(struct protocol_context *ctx, struct ddnet_register *reg);
/* Posts what is due. To be called after each of the others, and at least once a second. */
void ddnet_register_step(struct protocol_context *ctx, struct ddnet_register *reg);

void ddnet_register_see_result(struct protocol_context *ctx, struct ddnet_register *reg,
                               size_t slot, const struct post_result *result);
/* Returns whether it is the master's. */
bool ddnet_register_see_challenge(struct ddnet_register *reg,
                                  const struct ddnet_challenge *challenge);
/* For a route that is listed: logs each registration that begins or ceases to fail. */
void ddnet_register_log_gaps(struct protocol_context *ctx, struct ddnet_register *reg);
/* Adds the active registrations, and takes the status of the one that does best. */
void ddnet_register_describe(const struct ddnet_register *reg, struct listing_info *info);
