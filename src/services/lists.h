/*
 * The lists of both HTTP APIs, as JSON arrays that are made while they are read, oldest first. What
 * exists from a list's start to its end is in it; what comes or goes meanwhile may be.
 */
#pragma once

#include "control/control.h"
#include "http/reply.h"
#include "model/history.h"
#include "moderation/sanction_search.h"

/* The sanctions in force that meet every condition given; a zeroed filter takes all. */
struct sanction_filter {
    /* Those that hold on its route, and are on exactly its range or one of its CIDRs. */
    struct selector target;
    bool without_global;
    bool has_kind;
    enum sanction_kind kind;
    bool has_overlap;
    struct span overlap; /* Those that share an address with it. */
    struct sanction_search search;
};

struct history_filter {
    struct history_search search; /* Its texts must last as long as the call. */
    struct history_place before;
    uint64_t limit;
};

/* Each of these answers the call. */

/* This one is newest first. There must be a history. */
void list_reply_history(struct control *control, struct http_call *call,
                        const struct history_filter *filter,
                        json_t *(*show)(const struct history_entry *entry));
void list_reply_sanctions(struct control *control, struct http_call *call,
                          const struct sanction_filter *filter,
                          json_t *(*show)(const struct sanction *sanction));
void list_reply_sessions(struct control *control, struct http_call *call,
                         const struct selector *selector,
                         void (*add)(struct reply *reply, const struct session_info *session));
/* `show` gets http_arg(). */
void list_reply_routes(struct control *control, struct http_call *call,
                       json_t *(*show)(void *arg, struct route *route));
