/* The query cache, with the answers of real servers. */
#include "support/ddnet_fixture.h"

#include "games/ddnet/state.h"

#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define RTT_NS (40 * NS_PER_MS)

struct exchange {
    size_t count;
    size_t lens[5]; /* The request, and then the replies. */
    uint8_t data[5][2 * DDNET_DATAGRAM_MAX];
};

static struct exchange recorded(const char *server, const char *kind)
{
    struct exchange exchange = { 0 };
    size_t len;
    char *text = test_data_read("ddnet/serverinfo.jsonl", &len);

    for (char *rest = text, *line; (line = strtok_r(rest, "\n", &rest));) {
        json_t *row = json_loads(line, 0, NULL);
        json_t *all = json_object_get(row, "replies");

        json_array_insert(all, 0, json_object_get(row, "request"));
        if (strcmp(json_string_value(json_object_get(row, "server")), server) == 0 &&
            strcmp(json_string_value(json_object_get(row, "kind")), kind) == 0)
            for (size_t i = 0; i < json_array_size(all); i++, exchange.count++)
                exchange.lens[i] = test_unhex(json_string_value(json_array_get(all, i)),
                                              exchange.data[i], sizeof exchange.data[i]);
        json_decref(row);
    }
    free(text);
    assert_true(exchange.count > 1);
    return exchange;
}

/* Answers the next question as the recorded server would, with its last datagram first. */
static void serve(struct fake_host *host, const struct exchange *exchange, bool with_clients)
{
    const struct fake_datagram *asked = fake_take(host, FAKE_ASKED);
    enum ddnet_info_form form;
    uint32_t token;

    assert_non_null(asked);
    assert_true(ddnet_info_query_read(reader_of(asked->data, asked->len), &form, &token));
    fake_advance(host, RTT_NS);
    for (size_t i = with_clients ? exchange->count - 1 : 1; i > 0; i--) {
        uint8_t data[DDNET_DATAGRAM_MAX];
        struct writer w = writer_of(data, sizeof data);
        struct ddnet_info_part part;

        assert_true(ddnet_info_part_read(&part, reader_of(exchange->data[i], exchange->lens[i])));
        assert_int_equal(part.form, form);
        part.token = (int32_t)token;
        part.clients.len = with_clients ? part.clients.len : 0;
        ddnet_info_part_write(&w, &part);
        fake_answer(host, data, w.len);
    }
    fake_advance(host, 0);
}

static enum drop ask(struct fake_host *host, const char *client, const struct exchange *exchange)
{
    return fake_deliver(host, client, UP, exchange->data[0], exchange->lens[0]);
}

static struct protocol_context context_of(struct fake_host *host)
{
    return (struct protocol_context){ .route = &host->shard->view, .now_ns = host->now_ns };
}

static void each_form_is_answered_as_the_server_would(void **state)
{
    static const char *const kinds[] = { "vanilla",  "vanilla-60-players",
                                         "legacy64", "legacy64-60-players",
                                         "extended", "extended-60-players" };
    struct fake_host *host = ((struct world *)*state)->host;

    for (size_t i = 0; i < 2 * ARRAY_LEN(kinds); i++) {
        struct exchange exchange = recorded(i % 2 ? "16.4" : "19.1", kinds[i / 2]);

        fake_advance(host, 10 * NS_PER_S);
        fake_drain(host, FAKE_ASKED);
        assert_int_equal(ask(host, ALICE, &exchange), DROP_ANSWERED);
        serve(host, &exchange, true);
        for (size_t reply = 1; reply < exchange.count; reply++)
            assert_left(*state, FAKE_PUBLIC, exchange.data[reply], exchange.lens[reply]);
        assert_null(fake_take(host, FAKE_PUBLIC));
    }
    assert_null(fake_session(host, ALICE));
}

static void a_copy_is_held_for_the_round_trip(void **state)
{
    struct fake_host *host = ((struct world *)*state)->host;
    struct exchange exchange = recorded("19.1", "extended");

    ask(host, ALICE, &exchange);
    serve(host, &exchange, true);
    fake_drain(host, FAKE_PUBLIC);
    ask(host, BOB, &exchange);
    fake_advance(host, RTT_NS - 1);
    assert_null(fake_take(host, FAKE_PUBLIC));
    fake_advance(host, 1);
    assert_int_equal(fake_drain(host, FAKE_PUBLIC), 1);
}

static void a_flood_is_answered_without_players_and_spares_the_server(void **state)
{
    struct fake_host *host = ((struct world *)*state)->host;
    struct exchange exchange = recorded("19.1", "extended-60-players");
    size_t heads = 0;
    size_t bare = 0;
    size_t bytes = 0;

    ask(host, ALICE, &exchange);
    serve(host, &exchange, true);
    fake_drain(host, FAKE_PUBLIC);
    for (unsigned i = 0; i < 1000; i++) {
        char client[32];

        snprintf(client, sizeof client, "10.0.%u.%u:5000", i / 250, i % 250);
        assert_int_equal(ask(host, client, &exchange), DROP_ANSWERED);
    }
    fake_advance(host, RTT_NS);
    for (const struct fake_datagram *d; (d = fake_take(host, FAKE_PUBLIC)); bytes += d->len) {
        struct ddnet_info_part part;

        assert_true(ddnet_info_part_read(&part, reader_of(d->data, d->len)));
        heads += part.index == 0;
        bare += part.clients.len == 0;
    }
    assert_int_equal(heads, 1000);
    assert_in_range(bare, 900, 950);
    assert_true(bytes <= REPLY_BYTES_BURST);
    assert_int_equal(fake_drain(host, FAKE_ASKED) + fake_drain(host, FAKE_UP), 0);
    assert_int_equal(host->shard->session_count, 0);
}

static void one_address_loses_the_players_and_then_the_answer(void **state)
{
    struct fake_host *host = ((struct world *)*state)->host;
    struct exchange exchange = recorded("19.1", "extended-60-players");
    size_t answered = 0;

    ask(host, BOB, &exchange);
    serve(host, &exchange, true);
    fake_drain(host, FAKE_PUBLIC);
    for (unsigned i = 0; i < 300; i++)
        answered += ask(host, ALICE, &exchange) == DROP_ANSWERED;
    fake_advance(host, RTT_NS);
    assert_int_equal(answered, 8 + 256);
    assert_int_equal(fake_drain(host, FAKE_PUBLIC), 16 + 256);
}

static void the_info_is_kept_only_with_all_its_clients(void **state)
{
    struct fake_host *host = ((struct world *)*state)->host;
    struct exchange exchange = recorded("16.4", "extended-60-players");
    struct protocol_context ctx = context_of(host);
    const struct ddnet_info *info;

    ask(host, ALICE, &exchange);
    serve(host, &exchange, false);
    assert_null(ddnet_queries_info(&ctx));
    fake_advance(host, CACHE_RETRY_NS + 100 * NS_PER_MS);
    serve(host, &exchange, true);
    info = ddnet_queries_info(&ctx);
    assert_non_null(info);
    assert_string_equal(info->version, "0.6.4, 16.4");
    assert_string_equal(info->name, "Full house");
    assert_string_equal(info->map, "hub");
    assert_int_equal(info->map_size, 597);
    assert_int_equal(info->max_clients, 64);
    assert_int_equal(info->listed, 60);
    assert_string_equal(info->clients[59].name, "player-number59");
    assert_int_equal(info->clients[59].score, -9999);
    assert_true(info->clients[59].is_player);
}

static uint32_t token_in(const struct fake_datagram *datagram, size_t at)
{
    struct reader r;
    uint32_t token = 0;

    assert_non_null(datagram);
    r = reader_of(datagram->data, datagram->len);
    assert_true(reader_skip(&r, at) && reader_be32(&r, &token));
    return token;
}

static void put_token(uint8_t *at, uint32_t token)
{
    struct writer w = writer_of(at, DDNET_TOKEN_BYTES);

    writer_be32(&w, token);
}

/* Lets the cache learn the recorded server's info, and returns the 0.7 token that ALICE gets. */
static uint32_t get_sixup_token(struct world *world, const char *extended)
{
    struct fake_host *host = world->host;
    struct exchange exchange = recorded("19.1", extended);
    const struct fake_datagram *request;

    world_settings(world)->allow_sixup = true;
    ask(host, BOB, &exchange);
    serve(host, &exchange, true);
    if ((request = fake_take(host, FAKE_ASKED))) {
        uint32_t ours = token_in(request, 8);

        exchange = recorded("19.1", "token7");
        put_token(exchange.data[1] + 3, ours);
        fake_answer(host, exchange.data[1], exchange.lens[1]);
        assert_int_equal(fake_drain(host, FAKE_ASKED), 1);
        exchange = recorded("19.1", "info7");
        put_token(exchange.data[1] + 1, ours);
        fake_answer(host, exchange.data[1], exchange.lens[1]);
    }
    fake_drain(host, FAKE_PUBLIC);
    exchange = recorded("19.1", "token7");
    assert_int_equal(ask(host, ALICE, &exchange), DROP_ANSWERED);
    return token_in(fake_take(host, FAKE_PUBLIC), 8);
}

static void sixup_is_answered_as_the_server_would(void **state)
{
    struct fake_host *host = ((struct world *)*state)->host;
    uint32_t token = get_sixup_token(*state, "extended");
    struct exchange exchange = recorded("19.1", "info7");

    put_token(exchange.data[0] + 1, token);
    put_token(exchange.data[1] + 5, token);
    assert_int_equal(ask(host, ALICE, &exchange), DROP_ANSWERED);
    fake_advance(host, RTT_NS);
    assert_left(*state, FAKE_PUBLIC, exchange.data[1], exchange.lens[1]);
    assert_int_equal(host->shard->session_count, 0);
    assert_int_equal(ask(host, BOB, &exchange), DROP_BAD_TOKEN);
}

static void a_crowded_server_is_not_asked_over_sixup(void **state)
{
    struct fake_host *host = ((struct world *)*state)->host;
    struct exchange exchange = recorded("19.1", "info7");
    struct ddnet_sixup_info *sixup =
        &((struct ddnet_route *)host->shard->view.state)->queries.sixup;
    const struct fake_datagram *answer;

    put_token(exchange.data[0] + 1, get_sixup_token(*state, "extended-60-players"));
    ask(host, ALICE, &exchange);
    fake_advance(host, RTT_NS);
    answer = fake_take(host, FAKE_PUBLIC);
    assert_non_null(memmem(answer->data, answer->len, BYTES("0.7↔0.6.4, 19.1")));
    assert_false(sixup->known);
    /* Scores that are no times take more room, so the list has to be cut. */
    sixup->version[0] = '7';
    ask(host, ALICE, &exchange);
    fake_advance(host, RTT_NS);
    assert_in_range(fake_take(host, FAKE_PUBLIC)->len, 1370, DDNET_DATAGRAM_MAX);
}

/* Returns the token of the 0.7 request that follows the info, or 0 if none does. */
static uint32_t poll_crowded(struct fake_host *host)
{
    struct exchange exchange = recorded("19.1", "extended-60-players");
    struct protocol_context ctx;
    const struct fake_datagram *request;

    fake_advance(host, 4 * NS_PER_S);
    fake_drain(host, FAKE_ASKED);
    ask(host, BOB, &exchange);
    serve(host, &exchange, true);
    ctx = context_of(host);
    assert_non_null(ddnet_queries_info(&ctx));
    request = fake_take(host, FAKE_ASKED);
    return request ? token_in(request, 8) : 0;
}

static void answer_control(struct fake_host *host, uint32_t token, const uint8_t *payload,
                           size_t len)
{
    uint8_t data[DDNET_CONTROL_MAX] = { 4 };

    put_token(data + 3, token);
    memcpy(data + 7, payload, len);
    fake_answer(host, data, 7 + len);
}

static void a_crowded_server_is_knocked_at_once_a_minute(void **state)
{
    static const struct {
        char close[48];
        bool takes;
    } rounds[] = { { "\4This server is full", true },
                   { "\0040.7 connections are not accepted at this time", false },
                   { "", true } };
    struct fake_host *host = ((struct world *)*state)->host;
    struct protocol_context ctx = context_of(host);

    world_settings(*state)->allow_sixup = world_settings(*state)->registers = true;
    for (size_t i = 0; i < ARRAY_LEN(rounds); i++) {
        uint64_t since_ns = host->now_ns;
        uint32_t ours = 0;

        while (!ours && host->now_ns - since_ns < 70 * NS_PER_S)
            ours = poll_crowded(host);
        assert_true(i == 0 || host->now_ns - since_ns > 50 * NS_PER_S);
        answer_control(host, ours, BYTES("\5SSSS"));
        assert_memory_equal(fake_take(host, FAKE_ASKED)->data, "\4\0\0SSSS\1", 8);
        assert_memory_equal(fake_take(host, FAKE_ASKED)->data, "\4\0\0SSSS\4", 8);
        if (rounds[i].close[0])
            answer_control(host, ours, (const uint8_t *)rounds[i].close, sizeof rounds[i].close);
        answer_control(host, ours, BYTES("\2SSSS"));
        assert_int_equal(poll_crowded(host), 0);
        assert_int_equal(ddnet_queries_has_sixup(&ctx), rounds[i].takes);
    }
}

static void a_session_is_no_way_to_the_server_for_a_sixup_query(void **state)
{
    struct fake_host *host = ((struct world *)*state)->host;
    struct exchange exchange = recorded("19.1", "info7");

    get_sixup_token(*state, "extended-60-players");
    world_join(*state, BOB, "bob", 19010);
    fake_drain(host, FAKE_UP);
    assert_int_equal(ask(host, BOB, &exchange), DROP_ANSWERED);
    fake_advance(host, RTT_NS);
    assert_int_equal(fake_drain(host, FAKE_PUBLIC), 1);
    assert_null(fake_take(host, FAKE_UP));
}

static void a_sixup_player_joins_with_the_servers_token(void **state)
{
    struct fake_host *host = ((struct world *)*state)->host;
    uint32_t token = get_sixup_token(*state, "extended");
    uint8_t connect[DDNET_SIXUP_REQUEST_BYTES];
    uint8_t keepalive[8] = { 4 };
    struct writer w = writer_of(connect, sizeof connect);

    ddnet_sixup_control_write(&w, UP, DDNET_CONNECT, token, 0x41424344);
    fake_deliver(host, ALICE, UP, connect, w.len);
    assert_int_equal(token_in(fake_take(host, FAKE_UP), 3), UINT32_MAX);
    assert_int_equal(fake_deliver(host, ALICE, DOWN, BYTES("\4\0\0ABCD\5SSSS")), DROP_ABSORBED);
    put_token(connect + 3, 0x53535353);
    assert_left(*state, FAKE_UP, connect, sizeof connect);
    assert_passes(*state, ALICE, DOWN, BYTES("\4\0\0ABCD\2SSSS"));
    put_token(keepalive + 3, token);
    fake_deliver(host, ALICE, UP, keepalive, sizeof keepalive);
    assert_left(*state, FAKE_UP, BYTES("\4\0\0SSSS\0"));
}

static void the_cache_can_be_turned_off(void **state)
{
    struct exchange exchange = recorded("19.1", "extended");

    world_settings(*state)->query_cache = false;
    assert_passes(*state, ALICE, UP, exchange.data[0], exchange.lens[0]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        strict_test(each_form_is_answered_as_the_server_would),
        strict_test(a_copy_is_held_for_the_round_trip),
        strict_test(a_flood_is_answered_without_players_and_spares_the_server),
        strict_test(one_address_loses_the_players_and_then_the_answer),
        strict_test(the_info_is_kept_only_with_all_its_clients),
        strict_test(sixup_is_answered_as_the_server_would),
        strict_test(a_crowded_server_is_not_asked_over_sixup),
        strict_test(a_crowded_server_is_knocked_at_once_a_minute),
        strict_test(a_session_is_no_way_to_the_server_for_a_sixup_query),
        strict_test(a_sixup_player_joins_with_the_servers_token),
        strict_test(the_cache_can_be_turned_off),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
