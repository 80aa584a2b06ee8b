/* Infostrings, \key\value\key\value, and the query answers that carry them. */
#pragma once

#include "base/reader.h"
#include "games/idtech3/packet.h"

enum { INFOSTRING_MAX = 1023 };

/* Takes the next pair off an infostring. A key with no backslash after it is no pair. */
bool info_next(struct reader *info, struct reader *key, struct reader *value);
/* As the game looks a key up: the first of that name, in any letter case. */
bool info_find(struct reader info, const char *key, struct reader *value);
bool info_key_is(struct reader key, const char *name);
bool info_value_is(struct reader value, const char *text);

/* Both readers point into the datagram. */
struct query_answer {
    enum oob_command command; /* OOB_INFO_RESPONSE or OOB_STATUS_RESPONSE */
    struct reader info;       /* The first line alone, where no player's name can be. */
    struct reader players;    /* From the end of that line on. */
};

bool query_answer_parse(const uint8_t *data, size_t len, struct query_answer *out);
/* Whether it echoes this challenge or, as an overfull server does, none. */
bool query_answer_fits(const struct query_answer *answer, const char *challenge);
