#include "support/fast_path.h"

#include "engine/call.h"
#include "games/classifiers.bpf.h"
#include "games/game.h"

#include <string.h>

struct fast_path fake_fast_path(struct fake_host *host, const char *client,
                                enum direction direction)
{
    struct call call = call_for_session(fake_session(host, client));
    struct fast_path paths[DIRECTIONS];

    protocol_declare(host->shard->protocol, &call.ctx, paths);
    return paths[direction];
}

static const void *table_of(uint32_t classifier)
{
    static uint64_t tables[FAST_CLASSIFIERS_MAX][FAST_TABLE_BYTES / sizeof(uint64_t)];
    static bool filled;

    for (size_t place = 0; !filled && game_list[place]; place++)
        if (game_list[place]->fill_fast_table)
            game_list[place]->fill_fast_table(tables[game_list[place]->classifier]);
    filled = true;
    return tables[classifier];
}

static enum fast_verdict classify(const struct fast_path *path, const uint8_t *data, size_t len,
                                  struct fast_datagram *datagram)
{
    size_t tail_len = MIN(len, FAST_TAIL_BYTES);

    if (path->classifier == FAST_ALL)
        return FAST_FORWARD;
    if (len == 0)
        return FAST_COME_UP;
    *datagram = (struct fast_datagram){ .len = (uint32_t)len };
    /* In the kernel it holds what the last datagram left. */
    memset(datagram->scratch, 0x21, sizeof datagram->scratch);
    memcpy(datagram->words, path->words, sizeof datagram->words);
    memcpy(datagram->head, data, MIN(len, FAST_HEAD_BYTES));
    memcpy(datagram->tail + FAST_TAIL_BYTES - tail_len, data + len - tail_len, tail_len);
    return games_classify(path->classifier, datagram, table_of(path->classifier));
}

enum fast_verdict fake_classify(const struct fast_path *path, const uint8_t *data, size_t len)
{
    struct fast_datagram datagram;

    return classify(path, data, len, &datagram);
}

bool fake_forward(const struct fast_path *path, uint8_t *data, size_t len)
{
    struct fast_datagram datagram;
    enum fast_verdict verdict = classify(path, data, len, &datagram);

    if (verdict == FAST_REWRITE)
        memcpy(data, datagram.head, MIN(len, FAST_REWRITE_BYTES));
    return verdict != FAST_COME_UP;
}
