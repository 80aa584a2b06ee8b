/* The history's order, bounds and search, and what a burst of rules' punishments costs. */
#include "base/clock.h"
#include "base/text.h"
#include "store/history_format.h"
#include "store/store.h"
#include "support/test.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { KEEP_MS = 1000000 };

static size_t syncs;

/* In place of libc's, to count the waits for the disk. */
int fdatasync(int fd) /* NOLINT(readability-inconsistent-declaration-parameter-name) */
{
    syncs++;
    return 0;
}

static int set_up(void **state)
{
    *state = malloc(sizeof(struct history));
    return history_init(*state, KEEP_MS) ? 0 : -1;
}

static int tear_down(void **state)
{
    history_fini(*state);
    free(*state);
    return 0;
}

static bool add(struct history *history, enum history_share share, int64_t at_ms, uint64_t id)
{
    struct history_entry entry = { { { at_ms, id }, share, COMMAND_KICK } };
    struct history_record *added;

    assert_true(history_add(history, &entry, KEEP_MS, &added));
    return added != NULL;
}

static void late_entries_take_their_place_once(void **state)
{
    struct history_entry found[4];

    assert_true(add(*state, SHARE_STAFF, 30, 1));
    assert_true(add(*state, SHARE_RULES, 20, 2));
    assert_true(add(*state, SHARE_STAFF, 10, 3));
    assert_true(add(*state, SHARE_ROUTES, 30, 0));
    assert_false(add(*state, SHARE_STAFF, 10, 3));
    assert_int_equal(history_search(*state, &(struct history_search){ 0 }, found, 4), 4);
    for (size_t i = 0; i < 4; i++)
        assert_int_equal(found[i].facts.place.id, ((uint64_t[]){ 1, 0, 2, 3 })[i]);
}

static void flood_pushes_out_only_its_own_share(void **state)
{
    struct history *history = *state;

    add(history, SHARE_STAFF, 1, 0);
    for (uint64_t id = 1; id <= HISTORY_SHARE_MAX + 10; id++)
        assert_true(add(history, SHARE_RULES, 100, id));
    assert_false(add(history, SHARE_RULES, 100, 10));
    assert_int_equal(history->pushed_out, 10);
    assert_non_null(history_find(history, 0));
    assert_null(history_find(history, 10));
    assert_non_null(history_find(history, 11));
}

static void entries_go_when_their_time_is_over(void **state)
{
    add(*state, SHARE_STAFF, 10, 1);
    add(*state, SHARE_STAFF, 11, 2);
    assert_false(add(*state, SHARE_STAFF, -1, 3));
    history_expire(*state, KEEP_MS + 11);
    assert_null(history_find(*state, 1));
    assert_non_null(history_find(*state, 2));
}

static void nickname_does_not_pass_for_a_login(void **state)
{
    const struct history_entry entry = { { .level = LEVEL_MODERATOR },
                                         .by = "moderator 'boris' at 192.0.2.1:5000 on main",
                                         .login = "carl" };

    assert_false(history_search_matches(&(struct history_search){ .by = "boris" }, &entry));
    assert_true(history_search_matches(&(struct history_search){ .by = "Carl" }, &entry));
    assert_true(history_search_matches(&(struct history_search){ .by = "moderator" }, &entry));
}

#define FILL(text) memset(text, 1, sizeof(text) - 1)

static void longest_entry_fits_a_line(void **state)
{
    struct history_entry entry = { { { INT64_MAX, UINT64_MAX },
                                     .action = COMMAND_UNMUTE,
                                     .level = LEVEL_MODERATOR,
                                     .until_ms = INT64_MAX,
                                     .count = INT64_MAX } };
    struct history_entry again;
    char line[JOURNAL_LINE_MAX];
    struct writer w = writer_of(line, sizeof line - sizeof(struct span_text));
    struct error err;

    FILL(entry.instance), FILL(entry.route), FILL(entry.destination);
    FILL(entry.reason), FILL(entry.by), FILL(entry.login);
    for (size_t i = 0; i < NAME_LIST_BYTES; i++)
        name_list_add(&entry.names, "\1");
    history_write_message(&w, &entry);
    assert_true(history_read_message(line, w.len, &again, &err));
    assert_memory_equal(&again.names, &entry.names, sizeof entry.names);
}

static void burst_of_rules_does_not_wait_for_the_disk_each_time(void **state)
{
    enum { BURST = 200 };
    char folder[] = "/tmp/midlane-history-XXXXXX";
    const struct store_settings settings = { .state_dir = mkdtemp(folder), .history_days = 1 };
    struct error err;
    struct store *store = store_new(&settings, &(struct store_hooks){ 0 }, &err);
    uint64_t began_ns = clock_now_ns();

    syncs = 0;
    for (uint32_t i = 0; i < BURST; i++) {
        const struct ip ip = ip_from_v4(i + 1);
        struct sanction mute = { .kind = SANCTION_MUTE,
                                 .range = cidr_of(&ip, IP_BITS),
                                 .level = LEVEL_RULE };

        assert_true(store_add_all(store, &mute, 1, &err));
        store_add_history(store, &(struct history_entry){ { .share = SHARE_RULES, COMMAND_MUTE } });
        store_poll(store);
    }
    /* Two files, each at once and then twice a second. */
    assert_in_range(syncs, 2, 2 + 4 * (clock_now_ns() - began_ns) / NS_PER_S);
    store_free(store);
    store = store_new(&settings, &(struct store_hooks){ 0 }, &err);
    assert_int_equal(sanctions_count(store_sanctions(store), SANCTION_MUTE), BURST);
    assert_int_equal(store_history(store)->shelves[SHARE_RULES].count, BURST);
    for (const char *const *name =
             (const char *const[]){ "history.jsonl", "sanctions.jsonl", NULL };
         *name; name++)
        assert_true(folder_remove(store_folder(store), *name, &err));
    store_free(store);
    assert_int_equal(rmdir(folder), 0);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(late_entries_take_their_place_once),
        TEST(flood_pushes_out_only_its_own_share),
        TEST(entries_go_when_their_time_is_over),
        TEST(nickname_does_not_pass_for_a_login),
        TEST(longest_entry_fits_a_line),
        TEST(burst_of_rules_does_not_wait_for_the_disk_each_time),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
