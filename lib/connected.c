#include "connected.h"

#include <linux/filter.h>
#include <netinet/udp.h>
#include <string.h>

/* A load and a comparison for each word of the envelope, then "accept" and "drop". */
enum { WORDS = ENVELOPE_SIZE / sizeof(uint32_t), ACCEPT = 2 * WORDS, DROP, FILTER_LEN };

static void build_filter(struct sock_filter code[FILTER_LEN], const struct midlane_endpoint *peer)
{
    uint8_t envelope[ENVELOPE_SIZE];
    uint32_t words[WORDS];

    midlane_envelope_write(envelope, ENVELOPE_FROM, peer);
    memcpy(words, envelope, sizeof words);
    for (size_t i = 0; i < WORDS; i++) {
        uint32_t offset = (uint32_t)(sizeof(struct udphdr) + i * sizeof words[0]);
        uint8_t to_drop = (uint8_t)(DROP - (2 * i + 2));

        code[2 * i] = (struct sock_filter)BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offset);
        code[2 * i + 1] =
            (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, ntohl(words[i]), 0, to_drop);
    }
    code[ACCEPT] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, UINT32_MAX);
    code[DROP] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, 0);
}

/* False if the socket has no filter, or one of the program's own. */
static bool read_filter(int fd, struct midlane_endpoint *peer)
{
    struct sock_filter code[FILTER_LEN];
    socklen_t instructions = FILTER_LEN;
    uint32_t words[WORDS];

    if (getsockopt(fd, SOL_SOCKET, SO_GET_FILTER, code, &instructions) != 0 ||
        instructions != FILTER_LEN)
        return false;
    for (size_t i = 0; i < WORDS; i++)
        words[i] = htonl(code[2 * i + 1].k);
    return midlane_envelope_read((const uint8_t *)words, sizeof words, ENVELOPE_FROM, peer);
}

static void remove_filter(int fd)
{
    const int unused = 0;
    struct midlane_endpoint peer;

    if (read_filter(fd, &peer))
        (void)setsockopt(fd, SOL_SOCKET, SO_DETACH_FILTER, &unused, sizeof unused);
}

/* On failure the socket stays as it is, able to send through the lab but not to hear it. */
static void divert(int fd, int family, const struct midlane_endpoint *peer,
                   const struct midlane_endpoint *lab)
{
    struct sock_filter code[FILTER_LEN];
    const struct sock_fprog program = { FILTER_LEN, code };
    union socket_address address;
    socklen_t len = midlane_endpoint_to_address(lab, family, &address);

    build_filter(code, peer);
    if (setsockopt(fd, SOL_SOCKET, SO_ATTACH_FILTER, &program, sizeof program) == 0 &&
        connect(fd, &address.any, len) != 0)
        remove_filter(fd);
}

bool midlane_connected_peer(int fd, const struct proxy *proxy, struct midlane_endpoint *peer)
{
    union socket_address address = { .v6 = { 0 } };
    socklen_t len = sizeof address;
    const struct midlane_endpoint *lab;

    if (getpeername(fd, &address.any, &len) != 0 ||
        !midlane_endpoint_from_address(peer, &address, len)) {
        remove_filter(fd); /* The program may have disconnected a diverted socket. */
        return false;
    }
    lab = midlane_proxy_towards(proxy, peer);
    if (lab && midlane_endpoint_equal(lab, peer))
        (void)read_filter(fd, peer);
    else if (lab)
        divert(fd, address.any.sa_family, peer, lab);
    return true;
}
