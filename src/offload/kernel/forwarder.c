#include "offload/kernel/forwarder.h"

#include "base/file.h"
#include "base/log.h"
#include "games/game.h"
#include "io/udp.h"
#include "offload/kernel/hook.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <linux/capability.h>
#include <net/if.h>
#include <net/if_arp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { DETAIL_MAX = 1000, INTERFACES_MAX = 256 };
#define METERS_BYTES (FLOWS_MAX * sizeof(struct flow_meter))

/* forward.bpf.c, compiled. */
extern const unsigned char forward_program[];
extern const size_t forward_program_size;

struct served {
    struct hook hook;
    unsigned mtu; /* 0 if attaching failed. */
};

struct forwarder {
    struct bpf_object *object;
    int flows;
    struct flow_meter *meters;
    struct screen_maps screen_maps;
    struct hooks hooks;
    int ioctl_socket;
    size_t served_count;
    struct served served[INTERFACES_MAX];
};

__attribute__((format(printf, 2, 0))) static int on_libbpf_log(enum libbpf_print_level level,
                                                               const char *format, va_list args)
{
    char *text;

    if (level != LIBBPF_WARN || !log_wants(LOG_DEBUG) || vasprintf(&text, format, args) < 0)
        return 0;
    /* The verifier's verdict is at the end of its long report. */
    log_debug("libbpf", FIELD_TEXT("detail", text + MAX(strlen(text), DETAIL_MAX) - DETAIL_MAX));
    free(text);
    return 0;
}

static bool has_capability(unsigned capability)
{
    struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
    struct __user_cap_data_struct data[_LINUX_CAPABILITY_U32S_3] = { 0 };

    return syscall(SYS_capget, &header, data) == 0 &&
           (data[CAP_TO_INDEX(capability)].effective & (1u << capability % 32));
}

static bool explain_load_failure(int cause, struct error *err)
{
    bool lacks_bpf = !has_capability(CAP_BPF) && !has_capability(CAP_SYS_ADMIN);
    bool lacks_net = !has_capability(CAP_NET_ADMIN);

    if (lacks_bpf || lacks_net)
        return error_set(err, "it needs %s%s%s (run as root, or grant that)",
                         lacks_bpf ? "CAP_BPF" : "", lacks_bpf && lacks_net ? " and " : "",
                         lacks_net ? "CAP_NET_ADMIN" : "");
    if (cause == EPERM)
        return error_set(err, "BPF is not permitted here: it needs CAP_BPF outside any user "
                              "namespace, and no seccomp filter on bpf()");
    if (cause == ENOSYS)
        return error_set(err, "this kernel has no BPF (CONFIG_BPF_SYSCALL)");
    return error_set(err,
                     "the kernel refused the program (%s): it needs Linux 5.13 or later, with "
                     "tc BPF",
                     strerror(cause));
}

static bool fill_tables(const struct forwarder *forwarder, struct error *err)
{
    int tables = bpf_object__find_map_fd_by_name(forwarder->object, "tables");

    for (const struct game *const *game = game_list; *game; game++) {
        uint64_t table[FAST_TABLE_BYTES / sizeof(uint64_t)] = { 0 };

        if (!(*game)->fill_fast_table)
            continue;
        (*game)->fill_fast_table(table);
        if (bpf_map_update_elem(tables, &(*game)->classifier, table, BPF_ANY) != 0)
            return error_errno(err, "cannot give it the table of %s", (*game)->name);
    }
    return true;
}

static bool load(struct forwarder *forwarder, struct error *err)
{
    void *meters;
    int result;

    libbpf_set_print(on_libbpf_log);
    forwarder->object = bpf_object__open_mem(forward_program, forward_program_size, NULL);
    result = forwarder->object ? bpf_object__load(forwarder->object) : -errno;
    /* From here on it would only report the filters that we look for and do not find. */
    libbpf_set_print(NULL);
    if (result != 0)
        return explain_load_failure(-result, err);
    forwarder->flows = bpf_object__find_map_fd_by_name(forwarder->object, "flows");
    meters = mmap(NULL, METERS_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED,
                  bpf_object__find_map_fd_by_name(forwarder->object, "meters"), 0);
    if (meters == MAP_FAILED)
        return error_errno(err, "cannot map its counters");
    forwarder->meters = meters;
    return screen_maps_open(&forwarder->screen_maps, forwarder->object, err) &&
           fill_tables(forwarder, err);
}

static bool ask_interface(const struct forwarder *forwarder, unsigned interface,
                          unsigned long question, struct ifreq *answer)
{
    *answer = (struct ifreq){ .ifr_ifindex = (int)interface };
    return ioctl(forwarder->ioctl_socket, SIOCGIFNAME, answer) == 0 &&
           ioctl(forwarder->ioctl_socket, question, answer) == 0;
}

static unsigned mtu_of(const struct forwarder *forwarder, unsigned interface)
{
    struct ifreq answer;

    return ask_interface(forwarder, interface, SIOCGIFMTU, &answer) ? (unsigned)answer.ifr_mtu : 0;
}

static bool attach(struct forwarder *forwarder, struct served *served, struct error *err)
{
    const char *program;
    struct ifreq answer;

    if (!ask_interface(forwarder, served->hook.interface, SIOCGIFHWADDR, &answer))
        return error_errno(err, "cannot find interface %u", served->hook.interface);
    switch (answer.ifr_hwaddr.sa_family) {
    case ARPHRD_LOOPBACK:
    case ARPHRD_ETHER:
        program = "midlane_ether";
        break;
    case ARPHRD_NONE:
        program = "midlane_tunnel";
        break;
    default:
        return error_set(err, "%s is not a loopback, Ethernet or tun device", answer.ifr_name);
    }
    if (!hook_attach(&forwarder->hooks, &served->hook,
                     bpf_program__fd(bpf_object__find_program_by_name(forwarder->object, program))))
        return error_errno(err, "cannot attach to %s through %s", answer.ifr_name,
                           forwarder->hooks.clsact ? "clsact (CONFIG_NET_CLS_BPF)" : "TCX");
    served->mtu = mtu_of(forwarder, served->hook.interface);
    log_info("offload attached", FIELD_TEXT("interface", answer.ifr_name),
             FIELD_TEXT("hook", forwarder->hooks.clsact ? "clsact" : "tcx"));
    return true;
}

static struct served *add_served(struct forwarder *forwarder, unsigned interface)
{
    struct served *served = &forwarder->served[forwarder->served_count++];

    *served = (struct served){ .hook = { .interface = interface, .link = -1 } };
    return served;
}

struct forwarder *forwarder_new(struct error *err)
{
    struct forwarder *forwarder = calloc_or_error(sizeof *forwarder, err);

    if (!forwarder)
        return NULL;
    forwarder->hooks.handle_lock = -1;
    forwarder->ioctl_socket = udp_open(AF_INET);
    if (load(forwarder, err)) {
        hooks_init(&forwarder->hooks);
        /* Loopback is always there, so it shows at once whether attaching works. */
        if (attach(forwarder, add_served(forwarder, LOOPBACK_INTERFACE), err))
            return forwarder;
    }
    forwarder_free(forwarder);
    return NULL;
}

void forwarder_free(struct forwarder *forwarder)
{
    if (!forwarder)
        return;
    for (size_t i = 0; i < forwarder->served_count; i++)
        hook_detach(&forwarder->hooks, &forwarder->served[i].hook);
    hooks_fini(&forwarder->hooks);
    if (forwarder->meters)
        munmap(forwarder->meters, METERS_BYTES);
    screen_maps_close(&forwarder->screen_maps);
    bpf_object__close(forwarder->object);
    fd_close(&forwarder->ioctl_socket);
    free(forwarder);
}

volatile struct flow_meter *forwarder_meters(const struct forwarder *forwarder)
{
    return forwarder->meters;
}

bool forwarder_put(struct forwarder *forwarder, const struct flow_key *key,
                   const struct flow_rewrite *rewrite)
{
    return bpf_map_update_elem(forwarder->flows, key, rewrite, BPF_ANY) == 0;
}

void forwarder_remove(struct forwarder *forwarder, const struct flow_key *key)
{
    bpf_map_delete_elem(forwarder->flows, key);
}

struct screen_maps *forwarder_screen_maps(struct forwarder *forwarder)
{
    return &forwarder->screen_maps;
}

unsigned forwarder_serve(struct forwarder *forwarder, unsigned interface)
{
    struct served *served;
    struct error err;

    for (size_t i = 0; i < forwarder->served_count; i++)
        if (forwarder->served[i].hook.interface == interface)
            return forwarder->served[i].mtu;
    if (forwarder->served_count == INTERFACES_MAX)
        return 0;
    served = add_served(forwarder, interface);
    if (!attach(forwarder, served, &err))
        log_warn("sessions on this interface stay in user space", FIELD_TEXT("error", err.text));
    return served->mtu;
}

void forwarder_review(struct forwarder *forwarder)
{
    size_t kept = 0;

    for (size_t i = 0; i < forwarder->served_count; i++) {
        struct served served = forwarder->served[i];
        unsigned mtu = mtu_of(forwarder, served.hook.interface);

        if (mtu == 0) {
            hook_detach(&forwarder->hooks, &served.hook);
            continue;
        }
        served.mtu = served.mtu ? mtu : 0;
        forwarder->served[kept++] = served;
    }
    forwarder->served_count = kept;
}
