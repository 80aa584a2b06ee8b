/* syscall(), through which libuv and others reach the socket calls. */
#include <stdarg.h>
#include <sys/syscall.h>

#include "preload/export.h"
#include "preload/libc.h"
#include "preload/udp.h"

enum { ARGUMENTS_MAX = 6 };

/* A register, as each of the types that these calls take. */
union argument {
    long number;
    size_t size;
    void *pointer;
};

static bool is_socket_call(long call)
{
    static const long calls[] = {
        SYS_bind,       SYS_connect, SYS_shutdown, SYS_getsockname, SYS_getpeername, SYS_getsockopt,
        SYS_setsockopt, SYS_ioctl,   SYS_write,    SYS_writev,      SYS_sendto,      SYS_sendmsg,
        SYS_sendmmsg,   SYS_read,    SYS_readv,    SYS_recvfrom,    SYS_recvmsg,     SYS_recvmmsg,
    };

    for (size_t i = 0; i < sizeof calls / sizeof calls[0]; i++) {
        if (calls[i] == call)
            return true;
    }
    return false;
}

static long call_on(const struct stand_in *udp, long call, const union argument *a)
{
    switch (call) {
    case SYS_bind:
        return udp_bind(udp, a[1].pointer, (socklen_t)a[2].size);
    case SYS_connect:
        return udp_connect(udp, a[1].pointer, (socklen_t)a[2].size);
    case SYS_shutdown:
        return udp_shutdown(udp, (int)a[1].number);
    case SYS_getsockname:
        return udp_getsockname(udp, a[1].pointer, a[2].pointer);
    case SYS_getpeername:
        return udp_getpeername(udp, a[1].pointer, a[2].pointer);
    case SYS_getsockopt:
        return udp_getsockopt(udp, (int)a[1].number, (int)a[2].number, a[3].pointer, a[4].pointer);
    case SYS_setsockopt:
        return udp_setsockopt(udp, (int)a[1].number, (int)a[2].number, a[3].pointer,
                              (socklen_t)a[4].size);
    case SYS_ioctl:
        return udp_ioctl(udp, (unsigned)a[1].size, a[2].pointer);
    case SYS_write:
        return udp_sendto(udp, a[1].pointer, a[2].size, 0, NULL, 0);
    case SYS_writev:
        return udp_writev(udp, a[1].pointer, (int)a[2].number);
    case SYS_sendto:
        return udp_sendto(udp, a[1].pointer, a[2].size, (int)a[3].number, a[4].pointer,
                          (socklen_t)a[5].size);
    case SYS_sendmsg:
        return udp_sendmsg(udp, a[1].pointer, (int)a[2].number);
    case SYS_sendmmsg:
        return udp_sendmmsg(udp, a[1].pointer, (unsigned)a[2].size, (int)a[3].number);
    case SYS_read:
        return udp_read(udp, a[1].pointer, a[2].size);
    case SYS_readv:
        return udp_readv(udp, a[1].pointer, (int)a[2].number);
    case SYS_recvfrom:
        return udp_recvfrom(udp, a[1].pointer, a[2].size, (int)a[3].number, a[4].pointer,
                            a[5].pointer);
    case SYS_recvmsg:
        return udp_recvmsg(udp, a[1].pointer, (int)a[2].number);
    default:
        return udp_recvmmsg(udp, a[1].pointer, (unsigned)a[2].size, (int)a[3].number, a[4].pointer);
    }
}

static long shim_syscall(long call, ...)
{
    union argument a[ARGUMENTS_MAX];
    struct stand_in udp;
    va_list rest;

    /* Like libc's own, this takes six arguments however many were given. */
    va_start(rest, call);
    for (size_t i = 0; i < ARGUMENTS_MAX; i++)
        a[i].number = va_arg(rest, long);
    va_end(rest);
    if (call == SYS_socket)
        return stand_in_open((int)a[0].number, (int)a[1].number, (int)a[2].number);
    if (is_socket_call(call) && stand_in_find(&udp, (int)a[0].number))
        return call_on(&udp, call, a);
    return libc()->syscall(call, a[0].number, a[1].number, a[2].number, a[3].number, a[4].number,
                           a[5].number);
}
EXPORT_AS(shim_syscall, "syscall");
