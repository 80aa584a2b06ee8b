/*
 * Turns datagrams into lines for people, or JSON for programs. The same code serves live traffic
 * and captures. It does no I/O, and is for one thread at a time.
 */
#pragma once

#include "base/addr.h"
#include "games/dissector.h"
#include "model/tap.h"

struct inspector;

/* The strings must outlive the inspector. */
struct inspector_settings {
    bool json;
    bool raw;
    bool secrets;
    bool color;
    const char *only; /* Lists of message names, or NULL. */
    const char *hide;
    /* Gets one whole line, with its newline. */
    void (*write)(void *arg, const char *line, size_t len);
    void *arg;
};

struct inspected {
    uint64_t unix_ns;
    const char *route; /* NULL in a capture. */
    uint64_t session_id;
    const struct game *game;
    bool midway;  /* Its connection may have begun before the watching did. */
    bool unknown; /* Of no game in a capture, so its direction is to be kept for the replies. */
    struct addr client;
    struct addr server; /* The address that the client wrote to. */
    enum direction direction;
    const uint8_t *data;
    size_t len;
    size_t size; /* More than len, if a capture has only its start. */
    struct fate fate;
};

struct inspected inspected_from_tap(const struct tap_report *report);

/* NULL without memory. */
struct inspector *inspector_new(const struct inspector_settings *settings);
void inspector_free(struct inspector *inspector);
void inspector_show(struct inspector *inspector, const struct inspected *datagram);

/*
 * For a capture, which does not say who is the client. Takes a datagram as going up from `client`
 * to `server`, and turns it round if an earlier datagram or its own content says otherwise. Returns
 * false if neither says what game it is of.
 */
bool inspector_orient(struct inspector *inspector, struct inspected *datagram);
void inspected_turn_round(struct inspected *datagram);
