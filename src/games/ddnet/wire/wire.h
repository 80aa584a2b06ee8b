/* What sets the two dialects that midlane reads apart on the wire. Nothing is translated. */
#pragma once

#include "games/ddnet/wire/message_table.h"

/* How a dialect spells a message. */
struct ddnet_layout {
    const char *name; /* Of its kind. */
    uint8_t wire_id;  /* 0 for an extended message. */
    /* The leading fields. Old peers may send fewer of them, and new ones append more. */
    struct ddnet_field fields[DDNET_FIELDS_MAX + 1];
};

enum { DDNET_WIRES = 2 };

struct ddnet_wire {
    unsigned index; /* Below DDNET_WIRES. */

    /* In a datagram's first byte. */
    uint8_t flag_compressed;
    uint8_t flag_resend;
    uint8_t flag_control;
    /* Where the token is: one of these holds its four bytes. */
    uint8_t header_bytes;
    uint8_t trailer_bytes;
    uint8_t chunk_size_bits; /* In the second byte of a chunk's header. */
    uint16_t datagram_write_max;
    uint16_t reason_max;
    uint16_t notice_max; /* A client shows no more of a chat line. 0 if there is no such limit. */

    const struct ddnet_layout *layouts;
    size_t layout_count;
    /* Of snapshot items, in integers, by type. Items of the other types state their size. */
    const uint8_t *item_sizes;
    size_t item_size_count;

    bool chat_has_modes; /* A mode and a target, in place of a team. */
    bool input_shows_spectating;
    bool timeout_reclaims_slot;
    bool omits_laser_damage;
};

extern const struct ddnet_wire ddnet_wire_06;
extern const struct ddnet_wire ddnet_wire_07;
/* Extended messages are the same in both. Those that are not listed have no fields that we know. */
extern const struct ddnet_layout ddnet_extended_layouts[];
