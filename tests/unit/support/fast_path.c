#include "support/fast_path.h"

#include "engine/call.h"
#include "games/classifiers.bpf.h"

#include <string.h>

struct fast_path fake_fast_path(struct fake_host *host, const char *client,
                                enum direction direction)
{
    struct call call = call_for_session(fake_session(host, client));
    struct fast_path paths[DIRECTIONS];

    protocol_declare(host->shard->protocol, &call.ctx, paths);
    return paths[direction];
}

enum fast_verdict fake_classify(const struct fast_path *path, const uint8_t *data, size_t len)
{
    static const uint64_t table[FAST_TABLE_BYTES / sizeof(uint64_t)];
    struct fast_datagram datagram = { .len = (uint32_t)len };
    size_t tail_len = MIN(len, FAST_TAIL_BYTES);

    if (path->classifier == FAST_ALL)
        return FAST_FORWARD;
    if (len == 0)
        return FAST_COME_UP;
    memcpy(datagram.words, path->words, sizeof datagram.words);
    memcpy(datagram.head, data, MIN(len, FAST_HEAD_BYTES));
    memcpy(datagram.tail + FAST_TAIL_BYTES - tail_len, data + len - tail_len, tail_len);
    return games_classify(path->classifier, &datagram, table);
}
