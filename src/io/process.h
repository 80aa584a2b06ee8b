/* What /proc says, mostly of another process. */
#pragma once

#include "base/common.h"

#include <sys/types.h>

struct process {
    pid_t pid;     /* Of the whole process. */
    char name[64]; /* As /proc escapes it; "?" if it is gone. */
};

/* As file_read(), of the file in /proc with this path. `len` may be NULL. Sets errno. */
char *proc_read(size_t max_len, size_t *len, const char *format, ...) PRINTF_LIKE(3);

struct process process_of(pid_t thread);
/* What the variable was when the process started, cut to fit; "" if not set. Sets errno. */
bool process_variable(pid_t pid, const char *name, char *out, size_t size);
/* A copy of its descriptor, or -1 with errno set. */
int process_borrow(pid_t pid, int fd);
/* Whether it is known to be in another network namespace than ours. */
bool process_has_own_network(pid_t thread);

typedef void process_visit(pid_t pid, void *arg);
void process_children(pid_t pid, process_visit *visit, void *arg);

/* The inode of a UDP socket that it holds and that `accept` takes, or 0. */
ino_t process_find_udp(pid_t pid, bool (*accept)(int fd, ino_t inode, void *arg), void *arg);
