/* A listening socket: a new one, or one that http_sockets_keep() has restored. */
#pragma once

#include "base/saved.h"

/* -1 on failure, with errno set. */
int listening_open(const struct addr *wanted, struct addr *bound, struct error *err);
void listening_save(int fd, const struct addr *wanted, const struct addr *bound,
                    struct saved *saved);
void listening_restore(struct saved *saved, bool is_check);
void listening_forget(void);
