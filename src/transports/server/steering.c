#include "transports/server/steering.h"

#include <linux/filter.h>
#include <netinet/ip6.h>
#include <netinet/udp.h>
#include <stdlib.h>
#include <string.h>

/* The sockets, in the order of their binding. A load that fails also gives the first. */
enum { TO_STRANGERS, TO_PLAYERS };
/* So many keys are compared in a row. Halving them further costs program size and gains nothing. */
enum { LEAF_KEYS = 24 };
enum { ADDRESS_WORDS = 4, IPV4_SOURCE_OFFSET = 12 };

/* The program starts at the payload, and reaches the headers through this. */
#define IN_IP_HEADER(offset) ((uint32_t)SKF_NET_OFF + (uint32_t)(offset))

struct program {
    struct sock_filter code[BPF_MAXINSNS];
    uint16_t len;
};

uint32_t steering_key(uint32_t secret, const struct addr *sender)
{
    uint32_t words[ADDRESS_WORDS];
    uint32_t key = sender->port * (secret | 1);

    memcpy(words, sender->ip.bytes, sizeof words);
    for (size_t i = ip_is_v4(&sender->ip) ? ADDRESS_WORDS - 1 : 0; i < ADDRESS_WORDS; i++)
        key = (key + ntohl(words[i])) * (secret | 1);
    /* The kernel takes two instructions to compare with a number that has its top bit set. */
    return key >> 1;
}

static int compare_keys(const void *a, const void *b)
{
    uint32_t first = *(const uint32_t *)a;
    uint32_t second = *(const uint32_t *)b;

    return (first > second) - (first < second);
}

size_t steering_sort(uint32_t *keys, size_t count)
{
    size_t kept = 0;

    qsort(keys, count, sizeof *keys, compare_keys);
    for (size_t i = 0; i < count; i++)
        if (kept == 0 || keys[i] != keys[kept - 1])
            keys[kept++] = keys[i];
    return kept;
}

bool steering_has(const uint32_t *sorted, size_t count, uint32_t key)
{
    return count > 0 && bsearch(&key, sorted, count, sizeof key, compare_keys);
}

static void emit(struct program *program, uint16_t code, uint32_t k)
{
    program->code[program->len++] = (struct sock_filter)BPF_STMT(code, k);
}

static void emit_test(struct program *program, uint16_t test, uint32_t k, size_t if_so,
                      size_t if_not)
{
    program->code[program->len++] =
        (struct sock_filter)BPF_JUMP(BPF_JMP | test | BPF_K, k, (uint8_t)if_so, (uint8_t)if_not);
}

/* A test skips at most 255 instructions. This skips to where land() is called. */
static uint16_t emit_jump(struct program *program)
{
    emit(program, BPF_JMP | BPF_JA, 0);
    return program->len;
}

static void land(struct program *program, uint16_t jump)
{
    program->code[jump - 1].k = (uint32_t)(program->len - jump);
}

/* As steering_key(), with the offset of the UDP header in X. */
static void emit_key(struct program *program, uint32_t secret, size_t source, size_t words)
{
    emit(program, BPF_LD | BPF_H | BPF_IND, IN_IP_HEADER(offsetof(struct udphdr, source)));
    emit(program, BPF_ALU | BPF_MUL | BPF_K, secret | 1);
    for (size_t i = 0; i < words; i++) {
        emit(program, BPF_MISC | BPF_TAX, 0);
        emit(program, BPF_LD | BPF_W | BPF_ABS, IN_IP_HEADER(source + i * sizeof(uint32_t)));
        emit(program, BPF_ALU | BPF_ADD | BPF_X, 0);
        emit(program, BPF_ALU | BPF_MUL | BPF_K, secret | 1);
    }
    emit(program, BPF_ALU | BPF_RSH | BPF_K, 1);
}

static void emit_key_of_sender(struct program *program, uint32_t secret)
{
    uint16_t to_ipv6;
    uint16_t to_search;

    emit(program, BPF_LD | BPF_B | BPF_ABS, IN_IP_HEADER(0));
    emit_test(program, BPF_JGE, 6 << 4, 0, 1);
    to_ipv6 = emit_jump(program);
    emit(program, BPF_ALU | BPF_AND | BPF_K, 0xf);
    emit(program, BPF_ALU | BPF_LSH | BPF_K, 2);
    emit(program, BPF_MISC | BPF_TAX, 0);
    emit_key(program, secret, IPV4_SOURCE_OFFSET, 1);
    to_search = emit_jump(program);

    /* Counting back from the packet's end passes over any extension headers. */
    land(program, to_ipv6);
    emit(program, BPF_LDX | BPF_W | BPF_LEN, 0);
    emit(program, BPF_LD | BPF_H | BPF_ABS, IN_IP_HEADER(offsetof(struct ip6_hdr, ip6_plen)));
    emit(program, BPF_ALU | BPF_ADD, sizeof(struct ip6_hdr) - sizeof(struct udphdr));
    emit(program, BPF_ALU | BPF_SUB | BPF_X, 0);
    emit(program, BPF_MISC | BPF_TAX, 0);
    emit_key(program, secret, offsetof(struct ip6_hdr, ip6_src), ADDRESS_WORDS);
    land(program, to_search);
}

/* NOLINTNEXTLINE(misc-no-recursion): it halves at most STEERING_KEYS_MAX. */
static void emit_search(struct program *program, const uint32_t *keys, size_t count)
{
    size_t half = count / 2;
    uint16_t to_upper_half;

    if (count <= LEAF_KEYS) {
        for (size_t i = 0; i < count; i++)
            emit_test(program, BPF_JEQ, keys[i], count - i, 0);
        emit(program, BPF_RET | BPF_K, TO_STRANGERS);
        emit(program, BPF_RET | BPF_K, TO_PLAYERS);
        return;
    }
    emit_test(program, BPF_JGE, keys[half], 0, 1);
    to_upper_half = emit_jump(program);
    emit_search(program, keys, half);
    land(program, to_upper_half);
    emit_search(program, keys + half, count - half);
}

bool steering_attach(int fd, uint32_t secret, const uint32_t *sorted, size_t count)
{
    struct program program;
    struct sock_fprog whole;

    program.len = 0;
    if (count > 0) {
        emit_key_of_sender(&program, secret);
        emit_search(&program, sorted, count);
    } else {
        emit(&program, BPF_RET | BPF_K, TO_STRANGERS);
    }
    whole = (struct sock_fprog){ program.len, program.code };
    return setsockopt(fd, SOL_SOCKET, SO_ATTACH_REUSEPORT_CBPF, &whole, sizeof whole) == 0;
}
