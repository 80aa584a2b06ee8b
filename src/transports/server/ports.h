/*
 * The source ports of all sessions. Servers tell players apart by port, so no two sessions share
 * one, and the port that was freed longest ago is given out first. Safe from any thread.
 */
#pragma once

#include "base/common.h"

struct ports;
struct saved;

/* The ports from first to last, less those that `reserved` lists, as in "8080,9000-9010". */
struct ports *ports_new(uint16_t first, uint16_t last, const char *reserved);
/* The range that the kernel itself would draw from. */
struct ports *ports_new_ephemeral(void);
void ports_free(struct ports *ports);

/*
 * Takes the port that this owner had last, if it is free, or else the one that has been free the
 * longest. Returns 0 if all are taken. An owner is any hash of the client; 0 is nobody.
 */
uint16_t ports_take(struct ports *ports, uint64_t owner);
/* Takes this very port. False if it is taken, or is none of these. */
bool ports_claim(struct ports *ports, uint16_t port);
/* Gives a port back, to be kept for this owner for as long as others are free. */
void ports_return(struct ports *ports, uint16_t port, uint64_t owner);
size_t ports_free_count(struct ports *ports);
/* The order and the owners of those that were given back. No other thread may be using them. */
void ports_keep(struct ports *ports, uint32_t number, struct saved *saved);
