/*
 * The classic BPF program that tells the kernel which of a port's two sockets gets a datagram: the
 * second if its sender's key is in a set, and otherwise the first. It needs no privilege.
 */
#pragma once

#include "base/addr.h"
#include "base/common.h"

/* A program has at most 4096 instructions. */
enum { STEERING_KEYS_MAX = 3000 };

/* `secret` is random, so that nobody can choose an address with a player's key. */
uint32_t steering_key(uint32_t secret, const struct addr *sender);
/* Sorts them and removes those that repeat. Returns how many are left. */
size_t steering_sort(uint32_t *keys, size_t count);
bool steering_has(const uint32_t *sorted, size_t count, uint32_t key);

/*
 * Replaces the program of the pair that this socket is in. On failure the old one stays, and errno
 * is ENOMEM if the new one is larger than net.core.optmem_max allows.
 */
bool steering_attach(int fd, uint32_t secret, const uint32_t *sorted, size_t count);
