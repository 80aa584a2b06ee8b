/*
 * What a start finds in the resume file. The first byte picks the route's protocol, and each record
 * follows a byte of flags and its length. Most get a good checksum, or none would be read.
 */
#include "config/defaults.h"
#include "engine/events.h"
#include "engine/resume.h"
#include "fuzz.h"
#include "games/game.h"
#include "support/fake_host.h"

#include <stdlib.h>
#include <string.h>

enum { AS_WHOLE_SLOT = 1, AGE_SHIFT = 1, ONLY_DECODED = 0x80 };

static struct route_spec *spec_of(uint8_t choice)
{
    static const char *const protocols[] = { "raw", "auto", "ddnet", "idtech3" };
    const struct game *game;
    struct route_spec *spec;
    struct error err;

    if (!game_parse(protocols[choice % ARRAY_LEN(protocols)], &game, &err) ||
        !(spec = route_spec_new(game)))
        abort();
    spec->server.addr = fake_addr("127.0.0.1:8310");
    spec->listen.addr.port = 8303;
    return spec;
}

static void plant(struct fake_host *host, struct reader *r)
{
    struct resume_slot *slot;
    const uint8_t *bytes;
    uint8_t flags;
    uint16_t len;

    while (reader_u8(r, &flags) && reader_le16(r, &len) && reader_take(r, len, &bytes) &&
           (slot = resume_table_take(&host->resume->table))) {
        if (flags & AS_WHOLE_SLOT) {
            memcpy((void *)slot, bytes, MIN(len, sizeof *slot));
        } else if (len <= RESUME_RECORD_MAX) {
            memcpy(resume_slot_draft(slot), bytes, len);
            resume_slot_commit(slot, len);
            slot->heard_ns = host->now_ns - (flags >> AGE_SHIFT) * NS_PER_S;
        }
    }
}

static void pass_datagram(struct session *session, void *input)
{
    const struct reader *r = input;

    engine_receive_down(session, r->data + r->pos, reader_left(r), (struct marks){ 0 });
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct reader r = reader_of(data, size);
    struct fake_host *host;
    size_t players = 0;
    uint8_t choice;

    if (!reader_u8(&r, &choice))
        return 0;
    /* A relay is slow to make, so half of the inputs are one record that is only decoded. */
    if (choice & ONLY_DECODED) {
        struct saved saved;

        saved_start_restoring(&saved, data + 1, size - 1);
        resume_record_keep(&(struct resume_record){ 0 }, &saved);
        return 0;
    }
    host = fake_host_new(spec_of(choice));
    plant(host, &r);
    fake_crash(host);
    engine_visit(host->shard, NULL, pass_datagram, &r);
    fake_advance(host, 2 * NS_PER_S);
    SESSION_EACH (session, host->shard)
        players += session->proven;
    /* No slot is lost: all are free but the header's, the route's and the players'. */
    if (host->resume->recorded != players ||
        host->resume->table.free_count + 2 + players != FAKE_RESUME_SLOTS)
        abort();
    fake_host_free(host);
    return 0;
}
