#include "games/idtech3/packet.h"

#include <string.h>
#include <strings.h>

static const char *const names[OOB_COMMANDS] = {
    [OOB_NONE] = "sequenced",
    [OOB_UNKNOWN] = "unknown",
    [OOB_GETINFO] = "getinfo",
    [OOB_GETSTATUS] = "getstatus",
    [OOB_GETCHALLENGE] = "getchallenge",
    [OOB_CONNECT] = "connect",
    [OOB_RCON] = "rcon",
    [OOB_PUNKBUSTER] = "PB_",
    [OOB_INFO_RESPONSE] = "infoResponse",
    [OOB_STATUS_RESPONSE] = "statusResponse",
    [OOB_CHALLENGE_RESPONSE] = "challengeResponse",
    [OOB_CONNECT_RESPONSE] = "connectResponse",
    [OOB_PRINT] = "print",
    [OOB_DISCONNECT] = "disconnect",
    [OOB_HEARTBEAT] = "heartbeat",
    [OOB_ECHO] = "echo",
    [OOB_COOKIE] = "cookie",
};

static bool take_word(struct reader *r, enum oob_command command)
{
    size_t len = strlen(names[command]);
    const uint8_t *word;
    uint8_t next;

    if (!reader_take(r, len, &word) || strncasecmp((const char *)word, names[command], len) != 0)
        return false;
    return command == OOB_PUNKBUSTER || !reader_peek(r, &next) || next <= ' ';
}

enum oob_command oob_command(const uint8_t *data, size_t len, struct reader *arguments)
{
    struct reader line = reader_of(data, len);

    if (!reader_match(&line, OOB_MARKER, OOB_MARKER_LEN))
        return OOB_NONE;
    for (enum oob_command command = OOB_GETINFO; command < OOB_COMMANDS; command++) {
        struct reader rest = line;

        if (!take_word(&rest, command))
            continue;
        if (arguments)
            *arguments = rest;
        return command;
    }
    return OOB_UNKNOWN;
}

const char *oob_name(enum oob_command command)
{
    return names[command];
}

bool oob_is_query(enum oob_command command)
{
    return command == OOB_GETINFO || command == OOB_GETSTATUS;
}

bool oob_is_handshake(enum oob_command command)
{
    return command == OOB_GETCHALLENGE || command == OOB_CONNECT;
}

bool oob_challenge(struct reader arguments, struct challenge *out)
{
    size_t len = 0;
    uint8_t byte;

    *out = (struct challenge){ 0 };
    while (reader_u8(&arguments, &byte) && byte != '\0' && byte != '\n') {
        if (byte <= ' ' && len > 0)
            break;
        if (byte <= ' ')
            continue;
        if (len == CHALLENGE_MAX || byte > '~' || strchr("\\\"%/", byte))
            return false;
        out->text[len++] = (char)byte;
    }
    if (strchr(out->text, ';'))
        *out = (struct challenge){ 0 };
    return true;
}

bool sequenced_qport(const uint8_t *data, size_t len, uint16_t *qport)
{
    struct reader r = reader_of(data, len);
    uint32_t sequence;

    return reader_le32(&r, &sequence) && sequence != UINT32_MAX && reader_le16(&r, qport);
}

const char *idtech3_name_of(enum direction direction, const uint8_t *data, size_t len)
{
    struct reader r = reader_of(data, len);
    uint32_t sequence;

    if (!reader_le32(&r, &sequence) ||
        (sequence != UINT32_MAX && direction == UP && len < SEQUENCED_HEADER_LEN))
        return "short";
    if (sequence != UINT32_MAX && sequence & FRAGMENT_BIT)
        return "fragment";
    return oob_name(oob_command(data, len, NULL));
}
