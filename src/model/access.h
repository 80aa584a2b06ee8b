/* Whom a route serves: its allow, deny and exempt lists. Routes that inherit a list share it. */
#pragma once

#include "base/addr.h"
#include "base/lengths.h"

#include <stdatomic.h>
#include <sys/types.h>

enum { LIST_FILES_MAX = 32 };

struct range_set;
struct span;

/* Written out in flags, the config file or JSON. */
struct inline_list {
    atomic_uint refs;
    struct span *spans; /* As they were given, to be shown again. */
    size_t count;
    size_t room;
    struct range_set *set;
};

struct range_file {
    char *path;
    dev_t device;
    ino_t inode;
    struct range_set *set;
};

struct file_list {
    atomic_uint refs;
    size_t count;
    struct range_file files[LIST_FILES_MAX];
};

enum access_kind { ACCESS_ALLOW, ACCESS_DENY, ACCESS_EXEMPT, ACCESS_KINDS };

/* Either part is NULL if it is not given. config/access_lists.h fills in their sets. */
struct access_list {
    struct inline_list *written;
    struct file_list *files;
};

struct access_policy {
    struct access_list lists[ACCESS_KINDS];
    char deny_reason[REASON_MAX + 1]; /* Empty to tell newcomers nothing. */
    /* Of the keys that would follow a reload, those that the route sets itself: a bit each. */
    unsigned own_keys;
};

const char *access_kind_name(enum access_kind kind);
/* Addresses and ranges, as they were given: overlaps count twice. */
size_t access_entries(const struct access_policy *access, enum access_kind kind);
/* Whether there is an allow list, even one whose files are empty and so let nobody in. */
bool access_is_closed(const struct access_policy *access);
bool access_allows(const struct access_policy *access, const struct ip *ip);
