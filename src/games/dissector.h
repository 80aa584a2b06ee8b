/*
 * What a game fills in so that people can read its traffic. A dissector only watches: it has state
 * of its own, and serves live traffic and captures alike.
 */
#pragma once

#include "base/common.h"
#include "base/error.h"
#include "model/route_spec.h"
#include "model/traffic.h"

enum { SHOWN_FIELDS_MAX = 72, SHOWN_NUMBERS_MAX = 64 };

struct shown_field {
    const char *name;
    enum {
        SHOWN_NUMBER,
        SHOWN_HEX32,
        SHOWN_BYTES,
        SHOWN_TEXT,    /* Anyone's bytes. */
        SHOWN_NUMBERS, /* The message's `numbers`. */
        SHOWN_COUNT,   /* The same, where only their number is worth a place on the line. */
        SHOWN_CHANGE,  /* From `before` to `number`, in hundredths. */
    } type;
    int64_t number;
    int32_t before;
    const uint8_t *bytes;
    size_t len;
    size_t public_len; /* Of a text: what comes before its secret, if it has one. */
};

struct shown_message {
    const char *label; /* Such as "ctrl". NULL for one of several that share a packet. */
    const char *name;
    const char *remark; /* May be NULL. */
    bool vital;
    bool resent; /* Its sender says so. */
    bool repeat; /* It was seen before. */
    unsigned sequence;
    size_t size;
    bool shows_size;
    const uint8_t *body;
    size_t body_len;
    bool body_is_secret;
    size_t field_count;
    struct shown_field fields[SHOWN_FIELDS_MAX];
    size_t number_count;
    int32_t numbers[SHOWN_NUMBERS_MAX];
};

/* One datagram, and where its messages go. */
struct dissection {
    enum direction direction;
    const uint8_t *data;
    size_t len;
    size_t size;    /* More than len, if a capture has only its start. */
    bool made;      /* By midlane, which numbers messages in its own way. */
    bool corrupted; /* Nothing is to be learnt from it, and a secret may have lost its label. */
    bool midway;    /* Its connection may have begun before the watching did. */

    char heading[48]; /* Set before the first message, for what concerns the whole packet. */
    void (*show)(struct dissection *dissection, const struct shown_message *message);
};

struct dissector {
    size_t state_size; /* It starts zeroed, for each connection. */
    /* Whether this datagram by itself shows a connection of this game, and which way it goes. */
    bool (*opens)(const uint8_t *data, size_t len, enum direction *direction);
    /* Returns false, having shown nothing, if the datagram is not this game's. */
    bool (*dissect)(void *state, struct dissection *dissection);
    /* The names that it shows, and NULL after the last. */
    const char *(*name_at)(size_t index);
};

/* The name of a datagram that no dissector reads. */
#define DATAGRAM_NAME "datagram"

/* The dissectors that a route's traffic is offered to, and NULL after the last. `auto` has all. */
const struct dissector *dissector_at(const struct game *chosen, size_t index);

/* A list is names with commas between, in any letter case; `*` stands for any run of characters. */
bool message_list_holds(const char *list, const char *name);
/* Fails on a name that nothing is shown under, and suggests the nearest. */
bool message_list_check(const char *list, struct error *err);
