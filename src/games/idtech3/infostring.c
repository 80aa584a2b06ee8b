#include "games/idtech3/infostring.h"

#include <string.h>
#include <strings.h>

/* Takes what precedes `end`, or else all that is left. `end` itself stays. */
static struct reader take_before(struct reader *r, uint8_t end)
{
    struct reader ahead = *r;
    struct reader part;
    size_t len = reader_until(&ahead, end, &part) ? reader_left(&part) : reader_left(r);

    reader_part(r, len, &part);
    return part;
}

bool info_next(struct reader *info, struct reader *key, struct reader *value)
{
    struct reader rest = *info;

    reader_match(&rest, "\\", 1);
    if (!reader_until(&rest, '\\', key))
        return false;
    *value = take_before(&rest, '\\');
    *info = rest;
    return true;
}

bool info_key_is(struct reader key, const char *name)
{
    const uint8_t *bytes;
    size_t len = reader_rest(&key, &bytes);

    return len == strlen(name) && strncasecmp((const char *)bytes, name, len) == 0;
}

bool info_value_is(struct reader value, const char *text)
{
    return reader_match(&value, text, strlen(text)) && reader_left(&value) == 0;
}

bool info_find(struct reader info, const char *key, struct reader *value)
{
    struct reader name;

    while (info_next(&info, &name, value))
        if (info_key_is(name, key))
            return true;
    return false;
}

bool query_answer_parse(const uint8_t *data, size_t len, struct query_answer *out)
{
    out->command = oob_command(data, len, &out->players);
    if ((out->command != OOB_INFO_RESPONSE && out->command != OOB_STATUS_RESPONSE) ||
        !reader_match(&out->players, "\n", 1))
        return false;
    out->info = take_before(&out->players, '\n');
    return true;
}

bool query_answer_fits(const struct query_answer *answer, const char *challenge)
{
    struct reader echo;

    return !info_find(answer->info, "challenge", &echo) || info_value_is(echo, challenge);
}
