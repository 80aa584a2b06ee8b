#include "preload/libc.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <string.h>
#include <unistd.h>

static void find(void *function_pointer, const char *name)
{
    void *symbol = dlsym(RTLD_NEXT, name);

    /* ISO C has no cast from an object pointer to a function pointer. */
    memcpy(function_pointer, (const void *)&symbol, sizeof symbol);
}

#define FIND(table, name) find((void *)&(table)->name, #name)

static void find_all(struct libc *table)
{
    FIND(table, syscall);
    FIND(table, socket);
    FIND(table, bind);
    FIND(table, connect);
    FIND(table, shutdown);
    FIND(table, getsockname);
    FIND(table, getpeername);
    FIND(table, getsockopt);
    FIND(table, setsockopt);
    FIND(table, ioctl);
    FIND(table, write);
    FIND(table, writev);
    FIND(table, send);
    FIND(table, sendto);
    FIND(table, sendmsg);
    FIND(table, sendmmsg);
    FIND(table, read);
    FIND(table, readv);
    FIND(table, recv);
    FIND(table, recvfrom);
    FIND(table, recvmsg);
    FIND(table, recvmmsg);
    find((void *)&table->overflow_detected, "__chk_fail");
}

const struct libc *libc(void)
{
    static struct libc table;
    static atomic_bool found;

    /* Not pthread_once(): a signal handler may call write(). Racing callers store the same. */
    if (!atomic_load_explicit(&found, memory_order_acquire)) {
        find_all(&table);
        atomic_store_explicit(&found, true, memory_order_release);
    }
    return &table;
}

int fail_with(int error)
{
    errno = error;
    return -1;
}

int settle_errno(int result, int saved_errno)
{
    if (result >= 0)
        errno = saved_errno;
    return result;
}

void close_quietly(int fd)
{
    int saved_errno = errno;

    close(fd);
    errno = saved_errno;
}
