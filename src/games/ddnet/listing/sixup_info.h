/*
 * The info of 0.7, which is made from the extended one. A DDNet server does not cut its own to fit
 * a datagram, so it is asked only while it has few players, and only for what the other lacks.
 * Whether a crowded one takes 0.7 is found out by knocking: a connection that is closed at once.
 */
#pragma once

#include "base/saved.h"
#include "games/context.h"
#include "games/ddnet/listing/info.h"

struct ddnet_sixup_query {
    uint32_t server_token;
    uint32_t client_token;
    int32_t token;
};

/* What the server has said over 0.7. A zeroed one is ready. Its host name is not kept. */
struct ddnet_sixup_info {
    bool known;       /* That it takes 0.7. */
    char version[64]; /* Empty until it has answered a query. */
    bool scores_are_times;
    int32_t skill_level;
    unsigned unanswered;
    enum { KNOCK_NONE, KNOCK_UNDER_WAY, KNOCK_ACCEPTED, KNOCK_REFUSED } knock;
    uint32_t client_token;
    uint64_t next_check_ns;
};

bool ddnet_sixup_query_read(struct ddnet_sixup_query *query, struct reader data);
/* With as many clients as fit a datagram, or with their count alone. */
void ddnet_sixup_info_write(struct writer *w, const struct ddnet_sixup_query *query,
                            const struct ddnet_sixup_info *sixup, const struct ddnet_info *info,
                            bool with_clients);

/* Asks the server or knocks, if that is due. `info` must be fresh. */
void ddnet_sixup_info_check(struct protocol_context *ctx, struct ddnet_sixup_info *sixup,
                            const struct ddnet_info *info);
/* Returns whether the server's datagram belongs to that exchange. */
bool ddnet_sixup_info_learn(struct protocol_context *ctx, struct ddnet_sixup_info *sixup,
                            struct reader data);
/* Whether the server ignores or refuses 0.7, as on a map that has no 0.7 copy. */
bool ddnet_sixup_is_off(const struct ddnet_sixup_info *sixup);
void ddnet_sixup_info_keep(struct ddnet_sixup_info *sixup, struct saved *saved);
