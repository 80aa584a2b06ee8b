#include "games/ddnet/listing/challenge.h"

#include "games/ddnet/wire/packet.h"

#include <string.h>

bool ddnet_is_header_word(const char *text)
{
    while (*text > ' ' && *text <= '~')
        text++;
    return !*text;
}

bool ddnet_challenge_read(struct ddnet_challenge *challenge, const uint8_t *data, size_t len)
{
    static const char tag[] = "\xff\xff\xff\xff\xff\xff\xff\xff"
                              "chal";
    struct reader r = reader_of(data, len);
    bool has_header = reader_match(&r, &(uint8_t){ DDNET_SIXUP_CONNLESS }, 1)
                          ? reader_skip(&r, DDNET_TOKEN_BYTES)
                          : reader_match(&r, "\xff\xff", 2);

    if (!has_header || !reader_match(&r, tag, strlen(tag)))
        return false;
    if (!reader_string(&r, &challenge->secret) || !reader_string(&r, &challenge->token) ||
        !challenge->token[0] || strlen(challenge->token) > DDNET_CHALLENGE_TOKEN_MAX ||
        !ddnet_is_header_word(challenge->token))
        *challenge = (struct ddnet_challenge){ "", "" };
    return true;
}
