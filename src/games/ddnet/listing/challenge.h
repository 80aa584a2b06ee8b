/* The datagram by which a master checks that a listed port can be reached. */
#pragma once

#include "base/common.h"

enum { DDNET_CHALLENGE_TOKEN_MAX = 64 };

/* Points into the datagram. Both are empty unless the token is fit for an HTTP header. */
struct ddnet_challenge {
    const char *secret;
    const char *token;
};

/* Whether it has a challenge's tag, in either dialect. */
bool ddnet_challenge_read(struct ddnet_challenge *challenge, const uint8_t *data, size_t len);
/* Whether all of it is visible ASCII. */
bool ddnet_is_header_word(const char *text);
