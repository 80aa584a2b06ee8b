/* Tells id Tech 3 datagrams apart, without ever reading further than every engine agrees. */
#pragma once

#include "base/reader.h"
#include "base/writer.h"
#include "model/traffic.h"

#define FRAGMENT_BIT UINT32_C(0x80000000)
/* What a connectionless datagram starts with. */
#define OOB_MARKER "\xff\xff\xff\xff"

enum {
    OOB_MARKER_LEN = 4,
    /* From a client: the sequence number and the qport. */
    SEQUENCED_HEADER_LEN = 6,
    /* The longest connectionless datagram that any engine sends. */
    OOB_MAX = 32768,
    /* ET ignores a query with a longer one. */
    CHALLENGE_MAX = 64,
};

enum oob_command {
    OOB_NONE, /* Sequenced, or too short to be anything. */
    OOB_UNKNOWN,
    OOB_GETINFO,
    OOB_GETSTATUS,
    OOB_GETCHALLENGE,
    OOB_CONNECT,
    OOB_RCON,
    OOB_PUNKBUSTER,
    OOB_INFO_RESPONSE,
    OOB_STATUS_RESPONSE,
    OOB_CHALLENGE_RESPONSE,
    OOB_CONNECT_RESPONSE,
    OOB_PRINT,
    OOB_DISCONNECT,
    OOB_HEARTBEAT,
    OOB_ECHO,
    OOB_COOKIE, /* Our own word, which a client sends back when told to with OOB_ECHO. */
    OOB_COMMANDS
};

struct challenge {
    char text[CHALLENGE_MAX + 1]; /* Empty for none. */
};

/*
 * The engines' tokenisers skip spaces, quotes, comments and high bytes, each in its own way. So a
 * command counts only as a whole word right after the marker; all else is OOB_UNKNOWN.
 * `arguments`, unless NULL, gets what follows the word.
 */
enum oob_command oob_command(const uint8_t *data, size_t len, struct reader *arguments);
/* As the game spells it; "PB_" or "unknown" for those, and never text from the datagram. */
const char *oob_name(enum oob_command command);
bool oob_is_query(enum oob_command command);
bool oob_is_handshake(enum oob_command command);
/*
 * Reads the first argument. Fails if it is not one that every engine would echo unchanged, except
 * that one with a semicolon reads as none: ioquake3 and ET: Legacy answer that without the echo.
 */
bool oob_challenge(struct reader arguments, struct challenge *out);

/* Fails unless this is a client's sequenced datagram with a whole header. */
bool sequenced_qport(const uint8_t *data, size_t len, uint16_t *qport);

/* A constant, and so safe to show: a command's name, "sequenced", "fragment" or "short". */
const char *idtech3_name_of(enum direction direction, const uint8_t *data, size_t len);
