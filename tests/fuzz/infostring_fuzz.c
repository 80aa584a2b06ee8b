/* The input is a server's answer to a query. */
#include "fuzz.h"
#include "games/idtech3/infostring.h"

#include <stdlib.h>
#include <string.h>

static size_t checked_len(struct reader part)
{
    const uint8_t *bytes;
    size_t len = reader_rest(&part, &bytes);

    if (memchr(bytes, '\\', len) || memchr(bytes, '\n', len))
        abort();
    return len;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct query_answer answer;
    struct reader key;
    struct reader value;
    size_t total = 0;

    if (!query_answer_parse(data, size, &answer))
        return 0;
    if (query_answer_fits(&answer, "a") && query_answer_fits(&answer, "b") &&
        info_find(answer.info, "challenge", &value))
        abort();
    while (info_next(&answer.info, &key, &value))
        total += checked_len(key) + 1 + checked_len(value);
    if (total + reader_left(&answer.players) > size)
        abort();
    return 0;
}
