#include "transports/namespace/trap.h"

#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <poll.h>
#include <seccomp.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <linux/filter.h>
#include <linux/io_uring.h>

enum { SOCKET_TYPE_MASK = 0xf, I386_SOCKETCALL = 102 };

/* The kernel reads only the low half of a register that holds an int. */
#define INT_IS(index, value) SCMP_CMP(index, SCMP_CMP_MASKED_EQ, UINT32_MAX, (scmp_datum_t)(value))
#define TYPE_IS(type) SCMP_A1(SCMP_CMP_MASKED_EQ, SOCKET_TYPE_MASK, type)

const struct host_option host_options[] = {
    { SOL_SOCKET, SO_MARK },
    { IPPROTO_IP, IP_MTU_DISCOVER },
    { IPPROTO_IP, IP_MULTICAST_LOOP },
    { IPPROTO_IPV6, IPV6_MTU_DISCOVER },
    { IPPROTO_IPV6, IPV6_DONTFRAG },
    { IPPROTO_IPV6, IPV6_MULTICAST_LOOP },
    { IPPROTO_IP, IP_ADD_MEMBERSHIP, true },
    { IPPROTO_IP, IP_DROP_MEMBERSHIP, true },
    { IPPROTO_IP, IP_ADD_SOURCE_MEMBERSHIP, true },
    { IPPROTO_IP, IP_DROP_SOURCE_MEMBERSHIP, true },
    { IPPROTO_IP, MCAST_JOIN_GROUP, true },
    { IPPROTO_IP, MCAST_LEAVE_GROUP, true },
    { IPPROTO_IP, MCAST_JOIN_SOURCE_GROUP, true },
    { IPPROTO_IP, MCAST_LEAVE_SOURCE_GROUP, true },
    { IPPROTO_IPV6, IPV6_JOIN_GROUP, true },
    { IPPROTO_IPV6, IPV6_LEAVE_GROUP, true },
    { IPPROTO_IPV6, MCAST_JOIN_GROUP, true },
    { IPPROTO_IPV6, MCAST_LEAVE_GROUP, true },
    { IPPROTO_IPV6, MCAST_JOIN_SOURCE_GROUP, true },
    { IPPROTO_IPV6, MCAST_LEAVE_SOURCE_GROUP, true },
};
const size_t host_option_count = ARRAY_LEN(host_options);

static const struct {
    const char *name;
    uint64_t socketcall; /* Its number behind i386's one call for all sockets, or 0. */
    size_t argument_count;
    int i386_number; /* Of its own call there, which libseccomp knows only as socketcall. */
} calls[] = {
    [CALL_SOCKET] = { "socket", 1, 3, 359 },          [CALL_BIND] = { "bind", 2, 3, 361 },
    [CALL_SETSOCKOPT] = { "setsockopt", 14, 5, 366 }, [CALL_RING_SETUP] = { "io_uring_setup" },
    [CALL_RING_ENTER] = { "io_uring_enter" },
};

/* As libseccomp, these return 0 or a negative errno. */
static int add_rules(scmp_filter_ctx filter)
{
    const struct {
        int call;
        unsigned test_count;
        struct scmp_arg_cmp tests[2];
    } rules[] = {
        { SCMP_SYS(bind) },
        { SCMP_SYS(socket), 2, { INT_IS(0, AF_INET), TYPE_IS(SOCK_DGRAM) } },
        { SCMP_SYS(socket), 2, { INT_IS(0, AF_INET), TYPE_IS(SOCK_RAW) } },
        { SCMP_SYS(socket), 2, { INT_IS(0, AF_INET6), TYPE_IS(SOCK_DGRAM) } },
        { SCMP_SYS(socket), 2, { INT_IS(0, AF_INET6), TYPE_IS(SOCK_RAW) } },
        { SCMP_SYS(socket), 1, { INT_IS(0, AF_PACKET) } },
        { SCMP_SYS(socket), 1, { INT_IS(0, AF_XDP) } },
        { SCMP_SYS(io_uring_setup) },
        { SCMP_SYS(io_uring_enter), 1, { SCMP_A1(SCMP_CMP_NE, 0) } },
    };
    const uint32_t trap = SCMP_ACT_NOTIFY;
    int result = 0;

    for (size_t i = 0; !result && i < ARRAY_LEN(rules); i++)
        result = seccomp_rule_add_array(filter, trap, rules[i].call, rules[i].test_count,
                                        rules[i].tests);
    for (size_t i = 0; !result && i < host_option_count; i++)
        result =
            seccomp_rule_add(filter, trap, SCMP_SYS(setsockopt), 2,
                             INT_IS(1, host_options[i].level), INT_IS(2, host_options[i].name));
    for (size_t i = 0; !result && i < ARRAY_LEN(calls); i++)
        if (calls[i].socketcall)
            result = seccomp_rule_add(filter, trap, SCMP_SYS(socketcall), 1,
                                      SCMP_A0(SCMP_CMP_EQ, calls[i].socketcall));
    if (result)
        return result;
    /* A ring that is entered by index cannot be looked into. Programs treat this as an old kernel.
     */
    return seccomp_rule_add(filter, SCMP_ACT_ERRNO(EINVAL), SCMP_SYS(io_uring_register), 1,
                            INT_IS(1, IORING_REGISTER_RING_FDS));
}

static int compile(int fd)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    int result;

    if (!filter)
        return -ENOMEM;
    result = seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_ERRNO(ENOSYS));
    if (!result && seccomp_arch_native() == SCMP_ARCH_X86_64)
        result = seccomp_arch_add(filter, SCMP_ARCH_X86);
    if (!result && seccomp_arch_native() == SCMP_ARCH_AARCH64)
        result = seccomp_arch_add(filter, SCMP_ARCH_ARM);
    if (!result)
        result = add_rules(filter);
    if (!result)
        result = seccomp_export_bpf(filter, fd);
    seccomp_release(filter);
    return result;
}

int trap_install(void)
{
    struct sock_filter code[BPF_MAXINSNS];
    int fd = memfd_create("filter", MFD_CLOEXEC);
    int result = fd < 0 ? -errno : compile(fd);
    ssize_t len = result ? -1 : pread(fd, code, sizeof code, 0);

    fd_close(&fd);
    if (result)
        errno = -result;
    if (len < 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0)
        return -1;
    /* Loaded here, as libseccomp 2.5 lacks the flag that keeps signals from undoing a call. */
    return (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER,
                        SECCOMP_FILTER_FLAG_NEW_LISTENER | SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV |
                            SECCOMP_FILTER_FLAG_SPEC_ALLOW,
                        &(struct sock_fprog){ (unsigned short)((size_t)len / sizeof *code), code });
}

static void unpack_socketcall(struct trapped_call *call)
{
    uint32_t packed[ARRAY_LEN(call->arguments)];
    enum trapped_kind kind = CALL_SOCKET;

    while (kind < CALL_SETSOCKOPT && calls[kind].socketcall != call->arguments[0])
        kind++;
    if (!trap_read(call, call->arguments[1], packed, calls[kind].argument_count * sizeof *packed))
        return;
    call->kind = kind;
    for (size_t i = 0; i < calls[kind].argument_count; i++)
        call->arguments[i] = packed[i];
}

static int number_of(enum trapped_kind kind, uint32_t arch)
{
    if (arch == SCMP_ARCH_X86 && calls[kind].i386_number)
        return calls[kind].i386_number;
    return seccomp_syscall_resolve_name_rewrite(arch, calls[kind].name);
}

bool trap_take(int listener, struct trapped_call *call)
{
    struct pollfd state = { listener, POLLIN };
    struct seccomp_notif notice = { 0 };

    /* The listener has no way of reading without waiting. */
    if (poll(&state, 1, 0) <= 0 || !(state.revents & POLLIN) ||
        ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &notice) != 0)
        return false;
    *call = (struct trapped_call){ listener, notice.id, (pid_t)notice.pid, CALL_UNKNOWN };
    for (size_t i = 0; i < ARRAY_LEN(call->arguments); i++)
        call->arguments[i] = notice.data.args[i];
    for (enum trapped_kind kind = 0; kind < CALL_UNKNOWN; kind++)
        if (number_of(kind, notice.data.arch) == notice.data.nr)
            call->kind = kind;
    if (notice.data.arch == SCMP_ARCH_X86 && notice.data.nr == I386_SOCKETCALL)
        unpack_socketcall(call);
    return true;
}

void trap_wave_through(int listener)
{
    struct trapped_call call;

    if (trap_take(listener, &call))
        trap_continue(&call);
}

bool trap_read(const struct trapped_call *call, uint64_t address, void *out, size_t len)
{
    const struct iovec ours = { out, len };
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): an address in another process. */
    const struct iovec theirs = { (void *)(uintptr_t)address, len };

    return process_vm_readv(call->thread, &ours, 1, &theirs, 1, 0) == (ssize_t)len;
}

bool trap_is_waiting(const struct trapped_call *call)
{
    return ioctl(call->listener, SECCOMP_IOCTL_NOTIF_ID_VALID, &call->id) == 0;
}

void trap_continue(const struct trapped_call *call)
{
    struct seccomp_notif_resp answer = { call->id, .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE };

    ioctl(call->listener, SECCOMP_IOCTL_NOTIF_SEND, &answer);
}

void trap_finish(const struct trapped_call *call, int error)
{
    struct seccomp_notif_resp answer = { call->id, .error = -error };

    ioctl(call->listener, SECCOMP_IOCTL_NOTIF_SEND, &answer);
}

void trap_give(const struct trapped_call *call, int fd, bool close_on_exec)
{
    struct seccomp_notif_addfd gift = { call->id, SECCOMP_ADDFD_FLAG_SEND, (uint32_t)fd,
                                        .newfd_flags = close_on_exec ? O_CLOEXEC : 0 };

    if (ioctl(call->listener, SECCOMP_IOCTL_NOTIF_ADDFD, &gift) < 0)
        trap_finish(call, errno);
}
