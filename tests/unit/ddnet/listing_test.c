/* When posts go to the master, and what they hold. */
#include "support/ddnet_fixture.h"

#include "games/ddnet/listing/entry.h"
#include "games/ddnet/listing/register.h"
#include "games/ddnet/settings.h"

#include <stdio.h>
#include <string.h>

#define STEP_NS (50 * NS_PER_MS)

/* What the server says: it counts `claimed` players, and names `named`. */
static unsigned claimed, named;

static void serve(struct fake_host *host)
{
    for (const struct fake_datagram *asked; (asked = fake_take(host, FAKE_ASKED));) {
        uint8_t data[DDNET_DATAGRAM_MAX];
        struct writer w = writer_of(data, sizeof data);
        enum ddnet_info_form form;
        uint32_t token;

        if (!ddnet_info_query_read(reader_of(asked->data, asked->len), &form, &token))
            continue;
        writer_printf(
            &w, "\xff\xff\xff\xff\xff\xff\xff\xff\xff\xffiext%u|0.6|Hub|hub|1|2|race|0|%u|8|%u|8||",
            token, claimed, claimed);
        for (unsigned i = 0; i < named; i++)
            writer_printf(&w, "p%u||-1|-9999|1||", i);
        for (size_t i = 0; i < w.len; i++)
            data[i] = data[i] == '|' ? 0 : data[i];
        fake_answer(host, data, w.len);
    }
}

/* Returns the whole seconds until the next post, or -1 if there is none in 100. */
static int await_post(struct fake_host *host)
{
    size_t before = host->post_count;

    for (uint64_t waited_ns = 0; waited_ns < 100 * NS_PER_S; waited_ns += STEP_NS) {
        fake_advance(host, waited_ns ? STEP_NS : 0);
        serve(host);
        if (host->post_count > before)
            return (int)(waited_ns / NS_PER_S);
    }
    return -1;
}

static void reply(struct fake_host *host, const char *status)
{
    json_t *json = json_pack("{s:s}", "status", status);

    route_posted(host->route, 0, &(struct post_result){ 200, NULL, json });
    json_decref(json);
}

static const char *header(const struct fake_host *host, const char *name)
{
    for (const struct post_header *one = host->post->headers; one->name; one++)
        if (strcmp(one->name, name) == 0)
            return one->value;
    return "";
}

static enum drop challenge(struct fake_host *host, const char *token)
{
    uint8_t data[256];
    struct writer w = writer_of(data, sizeof data);

    writer_printf(&w, "\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff%s%s%c%s%c", "chal",
                  header(host, "Challenge-Secret"), 0, token, 0);
    return fake_deliver(host, BOB, UP, data, w.len);
}

static struct fake_host *start(void **state)
{
    struct world *world = *state;

    claimed = named = 0;
    world_settings(world)->registers = true;
    fake_reload(world->host, NULL);
    assert_int_equal(await_post(world->host), 0);
    return world->host;
}

static void entry_is_sent_only_when_the_master_lacks_it(void **state)
{
    struct fake_host *host = start(state);

    assert_true(host->post->body_len > 0);
    reply(host, "success");
    assert_int_equal(await_post(host), 15);
    assert_int_equal(host->post->body_len, 0);
    reply(host, "need_info");
    assert_int_equal(await_post(host), 0);
    assert_true(host->post->body_len > 0);
    assert_string_equal(header(host, "Info-Serial"), "0");
}

static void change_waits_for_all_of_its_players(void **state)
{
    struct fake_host *host = start(state);

    claimed = 2;
    named = 1;
    reply(host, "success");
    assert_int_equal(await_post(host), 15);
    assert_string_equal(header(host, "Action"), "");
    assert_int_equal(host->post->body_len, 0);
    named = 2;
    reply(host, "success");
    assert_in_range(await_post(host), 0, 2);
    assert_string_equal(header(host, "Info-Serial"), "1");
    assert_non_null(memmem(host->post->body, host->post->body_len, "\"p1\"", 4));
}

static void backoff_doubles_to_a_limit_and_ends_with_a_success(void **state)
{
    static const int waits[] = { 2, 4, 8, 16, 32, 64, 64 };
    struct fake_host *host = start(state);

    for (size_t i = 0; i < ARRAY_LEN(waits); i++) {
        reply(host, "what");
        assert_int_equal(await_post(host), waits[i]);
    }
    reply(host, "success");
    await_post(host);
    reply(host, "what");
    assert_int_equal(await_post(host), 2);
}

static void challenge_may_beat_the_reply_but_hurries_only_one_post(void **state)
{
    struct fake_host *host = start(state);

    assert_int_equal(challenge(host, "a\r\nX: y"), DROP_BAD_TOKEN);
    assert_int_equal(challenge(host, "first"), DROP_ABSORBED);
    reply(host, "need_challenge");
    assert_int_equal(await_post(host), 0);
    assert_string_equal(header(host, "Challenge-Token"), "first");
    challenge(host, "second");
    reply(host, "need_challenge");
    assert_int_equal(await_post(host), 4);
    assert_string_equal(header(host, "Challenge-Token"), "second");
}

static void lost_challenge_is_asked_for_again_soon_and_sooner_in_a_flood(void **state)
{
    static const int waits[] = { 2, 4, 8, 15, 15 };
    struct fake_host *host = start(state);

    for (size_t i = 0; i < ARRAY_LEN(waits); i++) {
        reply(host, "need_challenge");
        assert_int_equal(await_post(host), waits[i]);
    }
    for (int i = 0; i < 1000; i++)
        fake_deliver(host, ALICE, UP, BYTES("\x10\0\0\1TKEN\xff\xff\xff\xff"));
    reply(host, "need_challenge");
    assert_int_equal(await_post(host), 2);
    assert_int_equal(challenge(host, "at-last"), DROP_ABSORBED);
    reply(host, "need_challenge");
    assert_int_equal(await_post(host), 0);
    assert_string_equal(header(host, "Challenge-Token"), "at-last");
}

static void serial_that_restarts_has_a_new_secret(void **state)
{
    struct fake_host *host = start(state);
    char secret[POST_HEADER_VALUE_MAX + 1];

    snprintf(secret, sizeof secret, "%s", header(host, "Secret"));
    reply(host, "success");
    route_set_draining(host->route, true);
    assert_int_equal(await_post(host), 0);
    assert_string_equal(header(host, "Action"), "delete");
    assert_string_equal(header(host, "Secret"), secret);
    assert_int_equal(await_post(host), -1);
    route_set_draining(host->route, false);
    assert_in_range(await_post(host), 0, 2);
    assert_string_not_equal(header(host, "Secret"), secret);
}

static void entry_is_mended_so_that_no_browser_hides_it(void **state)
{
    const struct ddnet_info info = { .name = "a\nb\xff\"",
                                     .max_players = 9,
                                     .listed = 1,
                                     .clients = { { "x\x01", "", -1, -60, true } } };
    char text[512];
    struct writer w = writer_of(text, sizeof text);
    json_t *wanted =
        json_pack("{s:i, s:i, s:b, s:s, s:s, s:{s:s, s:i}, s:s, s:[{s:s, s:s, s:i, s:i, s:b}]}",
                  "max_clients", 1, "max_players", 1, "passworded", 0, "game_type", "", "name",
                  "a b\xef\xbf\xbd\"", "map", "name", "", "size", 0, "version", "", "clients",
                  "name", "x ", "clan", "", "country", -1, "score", -60, "is_player", 1);
    json_t *got;

    (void)state;
    ddnet_entry_write(&w, &info);
    got = json_loadb(text, w.len, 0, NULL);
    assert_true(json_equal(got, wanted));
    json_decref(got);
    json_decref(wanted);
}

static void upgrade_keeps_the_entry_and_its_pace(void **state)
{
    struct fake_host *host = start(state);
    char secret[POST_HEADER_VALUE_MAX + 1];

    snprintf(secret, sizeof secret, "%s", header(host, "Secret"));
    fake_upgrade(host);
    assert_int_equal(challenge(host, "token"), DROP_ABSORBED);
    /* The reply to the first post went with the old process. */
    assert_int_equal(await_post(host), 0);
    reply(host, "success");
    claimed = named = 1;
    await_post(host);
    reply(host, "success");
    fake_upgrade(host);
    assert_int_equal(await_post(host), 15);
    assert_string_equal(header(host, "Secret"), secret);
    assert_string_equal(header(host, "Challenge-Token"), "token");
    assert_string_equal(header(host, "Info-Serial"), "1");
    assert_int_equal(host->post->body_len, 0);
}

static void upgrade_to_settings_that_do_not_register_deletes_the_entry(void **state)
{
    struct fake_host *host = start(state);

    reply(host, "success");
    world_settings(*state)->registers = false;
    fake_upgrade(host);
    assert_string_equal(header(host, "Action"), "delete");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        strict_test(entry_is_sent_only_when_the_master_lacks_it),
        strict_test(change_waits_for_all_of_its_players),
        strict_test(backoff_doubles_to_a_limit_and_ends_with_a_success),
        strict_test(challenge_may_beat_the_reply_but_hurries_only_one_post),
        strict_test(lost_challenge_is_asked_for_again_soon_and_sooner_in_a_flood),
        strict_test(serial_that_restarts_has_a_new_secret),
        strict_test(entry_is_mended_so_that_no_browser_hides_it),
        strict_test(upgrade_keeps_the_entry_and_its_pace),
        strict_test(upgrade_to_settings_that_do_not_register_deletes_the_entry),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
