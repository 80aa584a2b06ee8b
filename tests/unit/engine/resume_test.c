#include "engine/leftovers.h"
#include "games/game.h"
#include "support/scripted.h"

#include <stdlib.h>
#include <string.h>

static void play(struct fake_host *host, const char *client)
{
    scripted_say(host, client, UP, "hello");
    scripted_say(host, client, DOWN, "welcome");
}

static void only_the_proven_and_the_answered_come_back(void **state)
{
    struct fake_host *host = *state;
    struct cookie_key key = host->shard->view.cookie_key;
    struct protocol_session before;

    scripted_say(host, "192.0.2.7:5000", UP, "query");
    scripted_say(host, "192.0.2.7:5000", DOWN, "info");
    scripted_say(host, "192.0.2.8:5000", UP, "handshake");
    play(host, ALICE);
    scripted_say(host, BOB, UP, "prove");
    scripted_say(host, CAROL, UP, "hello");
    before = fake_session(host, ALICE)->view;
    fake_crash(host);

    assert_int_equal(host->shard->session_count, 2);
    assert_true(fake_session(host, ALICE)->proven);
    assert_int_equal(fake_session(host, BOB)->view.trust, TRUST_PROVEN);
    assert_int_equal(fake_session(host, ALICE)->view.id, before.id);
    assert_true(addr_equal(&fake_session(host, ALICE)->view.source, &before.source));
    assert_memory_equal(&host->shard->view.cookie_key, &key, sizeof key);
    scripted_say(host, CAROL, UP, "hello");
    assert_int_equal(fake_session(host, CAROL)->view.id, 6);
}

static void silence_counts_from_the_last_datagram(void **state)
{
    struct fake_host *host = *state;

    play(host, ALICE);
    play(host, BOB);
    fake_advance(host, 50 * NS_PER_S);
    scripted_say(host, BOB, UP, "more");
    fake_crash_for(host, 20 * NS_PER_S);
    assert_contains(host->log, "resume records dropped reason=expired count=1");
    fake_advance(host, 39 * NS_PER_S);
    assert_null(fake_ended(host, BOB));
    fake_advance(host, NS_PER_S);
    assert_string_equal(fake_ended(host, BOB), "timeout");
}

static void the_banned_are_told(void **state)
{
    struct fake_host *host = *state;

    play(host, ALICE);
    fake_drain(host, FAKE_DOWN);
    fake_ban(host, &(struct sanction){ 0 });
    fake_crash(host);
    assert_string_equal(scripted_heard(host, FAKE_DOWN), "kicked ");
    assert_int_equal(host->resume->outcomes[RESUME_CLOSED], 1);
    assert_int_equal(host->resume->recorded, 0);
}

static void a_lowered_cap_keeps_the_oldest(void **state)
{
    struct fake_host *host = *state;

    scripted_say(host, ALICE, UP, "hello");
    play(host, BOB);
    play(host, ALICE);
    host->shard->spec->max_sessions = 1;
    fake_crash(host);
    assert_non_null(fake_session(host, ALICE));
    assert_int_equal(host->resume->outcomes[RESUME_NO_ROOM], 1);
}

static void a_write_that_is_cut_short_leaves_the_record_before(void **state)
{
    struct fake_host *host = *state;

    play(host, ALICE);
    memset(resume_slot_draft(fake_session(host, ALICE)->resume_slot), 0xff, RESUME_RECORD_MAX);
    fake_crash(host);
    assert_non_null(fake_session(host, ALICE));
}

static void any_flipped_bit_of_a_record_is_noticed(void **state)
{
    struct fake_host *host = *state;
    struct resume_slot *slot;
    struct reader record;
    uint8_t *copy;
    size_t len;

    play(host, ALICE);
    slot = fake_session(host, ALICE)->resume_slot;
    assert_true(resume_slot_read(slot, &record));
    copy = (uint8_t *)&slot->copies[slot->current - 1];
    len = offsetof(struct resume_copy, bytes) + record.len;
    for (size_t bit = 0; bit < 8 * len; bit++) {
        copy[bit / 8] ^= (uint8_t)(1 << bit % 8);
        assert_false(resume_slot_read(slot, &record));
        copy[bit / 8] ^= (uint8_t)(1 << bit % 8);
    }
}

static void relaying_leaves_the_record_alone_until_the_protocol_speaks(void **state)
{
    struct fake_host *host = *state;
    struct session *session;
    uint64_t current;

    play(host, ALICE);
    session = fake_session(host, ALICE);
    current = session->resume_slot->current;
    fake_advance(host, NS_PER_S);
    scripted_say(host, ALICE, UP, "more");
    assert_int_equal(session->resume_slot->current, current);
    session->view.resume_state_changed = true;
    scripted_say(host, ALICE, UP, "more");
    assert_int_not_equal(session->resume_slot->current, current);
}

static void note_mark(struct protocol_context *ctx, bool crashed)
{
    const struct shard *shard = CONTAINER_OF(ctx->route, struct shard, view);

    ctx->session->linger_ms = crashed && shard->engine->resume->table.header->resuming;
}

static void the_file_is_marked_while_a_game_resumes(void **state)
{
    static const struct protocol protocol = { .resume = note_mark };
    static const struct game game = { .name = "marking", .protocol = &protocol };
    struct route_spec *spec = scripted_spec("main", 8303, "10.0.0.2:8310");
    struct fake_host *host = *state;

    spec->game = &game;
    fake_reload(host, spec);
    play(host, ALICE);
    fake_crash(host);
    assert_int_equal(fake_session(host, ALICE)->view.linger_ms, 1);
    assert_int_equal(host->resume->table.header->resuming, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRIPTED_TEST(only_the_proven_and_the_answered_come_back),
        SCRIPTED_TEST(silence_counts_from_the_last_datagram),
        SCRIPTED_TEST(the_banned_are_told),
        SCRIPTED_TEST(a_lowered_cap_keeps_the_oldest),
        SCRIPTED_TEST(a_write_that_is_cut_short_leaves_the_record_before),
        SCRIPTED_TEST(any_flipped_bit_of_a_record_is_noticed),
        SCRIPTED_TEST(relaying_leaves_the_record_alone_until_the_protocol_speaks),
        SCRIPTED_TEST(the_file_is_marked_while_a_game_resumes),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
