/*
 * A game whose query is "?" and a token. Its server answers with "!", a stamp, three digits (the
 * part's index, its items, and the whole answer's) and some text.
 */
#include "config/defaults.h"
#include "games/common/query_cache.h"
#include "games/game.h"
#include "support/fake_host.h"
#include "support/test.h"

#include <stdio.h>
#include <string.h>

#define BROWSER "192.0.2.1:1"

static bool classify(struct protocol_context *ctx, struct reader data, struct query *query)
{
    query->token_len = 1;
    return reader_match(&data, "?", 1) && reader_u8(&data, query->token);
}

static void write_question(struct protocol_context *ctx, struct writer *w, unsigned kind,
                           uint32_t stamp)
{
    writer_text(w, "?s");
}

static bool learn(struct reader data, struct query_part *part, struct writer *kept)
{
    const uint8_t *digits;
    const uint8_t *text;
    size_t len;

    if (!reader_match(&data, "!", 1) || !reader_take(&data, 4, &digits))
        return false;
    *part = (struct query_part){ .stamp = digits[0],
                                 .index = digits[1] - (unsigned)'0',
                                 .items = digits[2] - (unsigned)'0',
                                 .of_all = digits[3] - (unsigned)'0' };
    len = reader_rest(&data, &text);
    writer_bytes(kept, text, len);
    return true;
}

/* The token "-" asks for the head alone. */
static void write_answer(struct writer *w, const struct query *query, struct reader kept)
{
    if (query->token[0] == '-' && kept.data[0] != 'h')
        return;
    writer_bytes(w, query->token, query->token_len);
    writer_bytes(w, kept.data, kept.len);
}

static bool route_open(struct protocol_context *ctx)
{
    static const struct query_format format = { 1,    classify, write_question, learn, write_answer,
                                                NULL, NULL };

    return query_cache_open(ctx, &format, sizeof(struct query_cache));
}

static const struct protocol protocol = {
    .route_open = route_open,
    .route_changed = query_cache_follow_server,
    .route_close = query_cache_close,
    .route_wake = query_cache_wake,
    .answer = query_cache_answer,
    .admit = query_cache_admit,
};

static int setup(void **state)
{
    static const struct game game = { .name = "cached", .protocol = &protocol };
    struct route_spec *spec = route_spec_new(&raw_game);

    spec->game = &game;
    *state = fake_host_new(spec);
    return 0;
}

static int teardown(void **state)
{
    fake_host_free(*state);
    return 0;
}

static enum drop say(struct fake_host *host, const char *client, const char *text)
{
    return fake_deliver(host, client, UP, text, strlen(text));
}

static void serve(struct fake_host *host, const char *text)
{
    fake_answer(host, text, strlen(text));
}

/* All that browsers have been sent, with a space after each datagram. */
static const char *answers(struct fake_host *host)
{
    static char text[256];
    struct writer w = writer_of(text, sizeof text);

    fake_advance(host, 0);
    for (const struct fake_datagram *sent; (sent = fake_take(host, FAKE_PUBLIC));) {
        writer_bytes(&w, sent->data, sent->len);
        writer_u8(&w, ' ');
    }
    return writer_finish(&w);
}

static void answer_is_sent_whole_and_in_order_however_it_came(void **state)
{
    struct fake_host *host = *state;

    assert_int_equal(say(host, BROWSER, "?A"), DROP_ANSWERED);
    serve(host, "!s220last");
    serve(host, "!s025head");
    serve(host, "!s220last");
    assert_string_equal(answers(host), "");
    serve(host, "!s110middle");
    assert_string_equal(answers(host), "Ahead Amiddle Alast ");
    say(host, BROWSER, "?B");
    say(host, BROWSER, "?-");
    assert_string_equal(answers(host), "Bhead Bmiddle Blast -head ");
    assert_int_equal(fake_drain(host, FAKE_ASKED), 1);
    assert_int_equal(host->shard->sessions_opened, 0);
}

static void parts_of_two_answers_do_not_mix(void **state)
{
    struct fake_host *host = *state;

    say(host, BROWSER, "?A");
    serve(host, "!s110stale");
    fake_advance(host, CACHE_RETRY_NS);
    assert_int_equal(fake_drain(host, FAKE_ASKED), 2);
    serve(host, "!s012head");
    serve(host, "!t110rest");
    assert_string_equal(answers(host), "");
    serve(host, "!t012head");
    assert_string_equal(answers(host), "Ahead Arest ");
}

static void older_copy_stands_in_for_half_an_answer(void **state)
{
    struct fake_host *host = *state;

    say(host, BROWSER, "?A");
    serve(host, "!s000old");
    assert_string_equal(answers(host), "Aold ");
    fake_advance(host, CACHE_FRESH_NS);
    say(host, BROWSER, "?B");
    serve(host, "!s012head");
    fake_advance(host, NS_PER_S / 2);
    assert_string_equal(answers(host), "Bold ");
}

static void unasked_answer_and_one_with_too_many_parts_are_ignored(void **state)
{
    struct fake_host *host = *state;
    char text[16];

    serve(host, "!s000unasked");
    say(host, BROWSER, "?A");
    serve(host, "!s012head");
    snprintf(text, sizeof text, "!s%c10far", '0' + QUERY_PARTS_MAX);
    serve(host, text);
    assert_string_equal(answers(host), "");
}

static void queries_are_limited_and_all_else_is_let_in(void **state)
{
    struct fake_host *host = *state;
    char client[32];
    unsigned answered = 0;

    for (int i = 0; i < QUERY_BURST; i++)
        assert_int_equal(say(host, BROWSER, "?A"), DROP_ANSWERED);
    assert_int_equal(say(host, BROWSER, "?A"), DROP_QUERY_LIMIT);
    assert_int_equal(say(host, BROWSER, "hello"), DROP_NONE);
    for (unsigned i = 0; i < 300; i++) {
        snprintf(client, sizeof client, "100.64.%u.%u:1", i >> 8, i & 255);
        answered += say(host, client, "?A") == DROP_ANSWERED;
    }
    assert_int_equal(QUERY_BURST + answered, REPLY_BYTES_BURST / 1025);
}

#define CACHE_TEST(name) cmocka_unit_test_setup_teardown(name, setup, teardown)

int main(void)
{
    const struct CMUnitTest tests[] = {
        CACHE_TEST(answer_is_sent_whole_and_in_order_however_it_came),
        CACHE_TEST(parts_of_two_answers_do_not_mix),
        CACHE_TEST(older_copy_stands_in_for_half_an_answer),
        CACHE_TEST(unasked_answer_and_one_with_too_many_parts_are_ignored),
        CACHE_TEST(queries_are_limited_and_all_else_is_let_in),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
