/* Bans as lines of text: what a server's `bans_save` writes, and plain lists of addresses. */
#pragma once

#include "base/writer.h"
#include "moderation/sanction.h"

enum {
    BAN_LIST_MAX_BYTES = 96 << 20, /* Room for a full table with the longest reasons. */
    BAN_LIST_LINE_BYTES = 2 * REASON_MAX + 160,
};

/* Begins the comment that ends an export which is not all the bans. */
#define BAN_LIST_LEFT_OUT "# left out: "

struct listed_ban {
    struct cidr range;
    bool is_plain;       /* Its line had no duration and no reason. */
    int64_t duration_ms; /* 0 until lifted. */
    char *reason;        /* NULL for none. */
};

struct ban_list {
    struct listed_ban *items; /* In the order of their ranges, each once. */
    size_t count;
    size_t capacity;
    size_t lines; /* That named a ban. */
};

/*
 * A range that is no CIDR becomes several, and of two bans on one CIDR the longer stays. A plain
 * line lasts for plain_ms. Errors begin with "NAME:LINE: ". End `out` whether or not it fails.
 */
bool ban_list_parse(const char *name, const char *text, size_t len, int64_t plain_ms,
                    struct ban_list *out, struct error *err);
void ban_list_fini(struct ban_list *list);

/* One line, which a server can execute too. The time left is rounded up to minutes. */
void ban_list_write(struct writer *w, const struct sanction *ban, int64_t now_ms);
