/* The store with a state folder: the snapshot, the journal and ban files. */
#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "store/ban_file.h"
#include "store/store.h"
#include "support/test.h"

#include <ftw.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define SNAPSHOT "sanctions.jsonl"
#define JOURNAL "sanctions.journal"
#define HEADER "{\"format\":\"midlane sanctions\",\"version\":1}\n"
#define BAN_LINE "{\"kind\":\"ban\",\"ip\":\"192.0.2.1\"}\n"

struct rig {
    char root[32];
    char folder[64];
    bool lazy;
    struct store *store;
    struct error err;
    size_t changes[SANCTION_EXPIRED + 1];
};

static int set_up(void **state)
{
    struct rig *rig = *state = calloc(1, sizeof *rig);

    text_copy(rig->root, sizeof rig->root, "/tmp/midlane-store-XXXXXX");
    assert_non_null(mkdtemp(rig->root));
    snprintf(rig->folder, sizeof rig->folder, "%s/state", rig->root);
    return 0;
}

static int remove_one(const char *path, const struct stat *info, int type, struct FTW *place)
{
    return remove(path);
}

static int remove_tree(const char *path)
{
    return nftw(path, remove_one, 4, FTW_DEPTH | FTW_PHYS);
}

static int tear_down(void **state)
{
    struct rig *rig = *state;
    int status;

    store_free(rig->store);
    status = remove_tree(rig->root);
    free(rig);
    return status;
}

static void count_change(void *rig, const struct sanction *sanction, enum sanction_change change)
{
    ((struct rig *)rig)->changes[change]++;
}

static struct store *open_store(struct rig *rig)
{
    struct store_settings settings = { .state_dir = rig->folder, .state_dir_lazy = rig->lazy };

    return store_new(&settings, &(struct store_hooks){ rig, count_change }, &rig->err);
}

static bool restart(struct rig *rig)
{
    store_free(rig->store);
    rig->store = open_store(rig);
    return rig->store != NULL;
}

static struct path path_of(const struct rig *rig, const char *name)
{
    struct path path;

    snprintf(path.text, sizeof path.text, "%s/%s", rig->folder, name);
    return path;
}

static void put_file(struct rig *rig, const char *name, const char *text)
{
    mkdir(rig->folder, 0700);
    assert_true(file_replace(path_of(rig, name).text, text, strlen(text), &rig->err));
}

static bool has_file(const struct rig *rig, const char *name)
{
    return access(path_of(rig, name).text, F_OK) == 0;
}

static void assert_file(struct rig *rig, const char *name, const char *expected)
{
    size_t len;
    char *text = file_read(path_of(rig, name).text, 1 << 20, &len, &rig->err);

    assert_non_null(text);
    assert_string_equal(text, expected);
    free(text);
}

static struct sanction ban_of(const char *range, const char *route, int64_t until_ms)
{
    struct sanction ban = { .at_ms = 5000, .until_ms = until_ms, .reason = "why" };
    struct error err;

    assert_true(cidr_parse(range, &ban.range, &err));
    text_copy(ban.route, sizeof ban.route, route);
    return ban;
}

static bool add_ban(struct rig *rig, struct sanction *ban)
{
    struct span range = span_of_cidr(&ban->range);

    return store_add_span(rig->store, ban, &range, &rig->err);
}

static bool add(struct rig *rig, const char *range, const char *route)
{
    struct sanction ban = ban_of(range, route, 0);

    return add_ban(rig, &ban);
}

static const struct sanction *find(const struct rig *rig, const char *range, const char *route)
{
    struct sanction ban = ban_of(range, route, 0);

    return sanctions_exact(store_sanctions(rig->store), SANCTION_BAN, &ban.range, route);
}

static bool lift(struct rig *rig, const char *range, const char *route)
{
    return store_lift_all(rig->store, find(rig, range, route), 1, &rig->err);
}

static size_t ban_count(const struct rig *rig)
{
    return sanctions_count(store_sanctions(rig->store), SANCTION_BAN);
}

static void restart_changes_nothing_about_a_sanction(void **state)
{
    struct sanction ban = ban_of("2001:db8::/32", "side", clock_unix_ms() + 600000);
    struct rig *rig = *state;
    const struct sanction *found;

    text_copy(ban.reason, sizeof ban.reason, "\"quoted\"\n猫\\");
    text_copy(ban.by, sizeof ban.by, "admin");
    assert_true(restart(rig) && add_ban(rig, &ban) && restart(rig));
    found = sanctions_by_id(store_sanctions(rig->store), ban.id);
    assert_ptr_equal(found, find(rig, "2001:db8::/32", "side"));
    assert_string_equal(found->reason, ban.reason);
    assert_string_equal(found->by, ban.by);
    assert_int_equal(found->at_ms, ban.at_ms);
    assert_int_equal(found->until_ms, ban.until_ms);
    assert_int_equal(rig->changes[SANCTION_MADE], 1);
}

static void any_reason_and_any_end_can_be_read_back(void **state)
{
    struct sanction ban = ban_of("192.0.2.1", "", INT64_MAX);
    struct rig *rig = *state;

    memset(ban.reason, 0xff, REASON_MAX);
    memset(ban.by, 1, ACTOR_MAX);
    assert_true(restart(rig) && add_ban(rig, &ban) && restart(rig));
    assert_int_equal(ban_count(rig), 1);
}

static void crash_loses_nothing_acknowledged(void **state)
{
    struct rig *rig = *state;
    pid_t child = fork();
    int status;

    if (child == 0)
        _exit(!(restart(rig) && add(rig, "192.0.2.1", "") && add(rig, "192.0.2.2", "") &&
                lift(rig, "192.0.2.1", "")));
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    assert_false(has_file(rig, SNAPSHOT));
    assert_true(restart(rig));
    assert_null(find(rig, "192.0.2.1", ""));
    assert_non_null(find(rig, "192.0.2.2", ""));
}

static void journal_may_end_in_half_a_line(void **state)
{
    struct rig *rig = *state;

    put_file(rig, JOURNAL, HEADER BAN_LINE "{\"kind\":\"ban\",\"ip\":\"192.");
    assert_true(restart(rig) && add(rig, "192.0.2.2", "") && restart(rig));
    assert_int_equal(ban_count(rig), 2);
}

static void long_journal_is_folded(void **state)
{
    struct sanction ban = ban_of("192.0.2.1", "", 0);
    struct rig *rig = *state;

    memset(ban.reason, 1, REASON_MAX);
    assert_true(restart(rig));
    for (int i = 0; i < 200; i++)
        assert_true(add_ban(rig, &ban));
    store_poll(rig->store);
    assert_file(rig, JOURNAL, HEADER);
    assert_true(restart(rig));
    assert_int_equal(ban_count(rig), 1);
}

static void bad_file_stops_the_start_and_stays(void **state)
{
    static const char *const cases[][3] = {
        { SNAPSHOT, "", SNAPSHOT ":1:1: the file is empty" },
        { SNAPSHOT, "[]", SNAPSHOT ":1:1: not a JSON object" },
        { SNAPSHOT, BAN_LINE, "the first line is not" },
        { SNAPSHOT, HEADER BAN_LINE "{\"kind\":\"ba", SNAPSHOT ":3:11: not JSON" },
        { SNAPSHOT, HEADER "{\"kind\":\"ban\",\"ip\":\"1.2.3\"}", "\"1.2.3\" is not an IP" },
        { SNAPSHOT, HEADER "{\"kind\":\"ban\",\"ip\":\"::1\",\"until_ms\":\"5\"}", "until_ms" },
        { SNAPSHOT, "{\"format\":\"midlane sanctions\",\"version\":2}\n", "newer midlane" },
        { JOURNAL, "garbage", JOURNAL ":1:" },
        { JOURNAL, HEADER "garbage\n" BAN_LINE, JOURNAL ":2:" },
    };
    struct rig *rig = *state;

    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        put_file(rig, cases[i][0], cases[i][1]);
        assert_false(restart(rig));
        assert_contains(rig->err.text, cases[i][2]);
        assert_file(rig, cases[i][0], cases[i][1]);
        remove_tree(rig->folder);
    }
}

static void file_from_an_editor_is_read(void **state)
{
    struct rig *rig = *state;

    put_file(rig, SNAPSHOT,
             "\xef\xbb\xbf{\"format\": \"midlane sanctions\", \"version\": 1}\r\n\r\n"
             "{\"kind\": \"BAN\", \"ip\": \"192.0.2.1\", \"until_ms\": 1000}\r\n"
             "{\"kind\": \"ban\", \"ip\": \"192.0.2.2\"}");
    put_file(rig, "bans.json", "\xef\xbb\xbf[\r\n{\"ip\": \"192.0.2.3\"}]\r\n");
    assert_true(restart(rig) && store_open_ban_file(rig->store, "et", "bans.json", &rig->err));
    assert_null(find(rig, "192.0.2.1", ""));
    assert_int_equal(ban_count(rig), 2);
}

static void full_disk_is_an_error_and_changes_nothing(void **state)
{
    struct rig *rig = *state;
    struct rlimit before;
    struct stat journal;
    size_t worked;

    assert_true(restart(rig) && store_open_ban_file(rig->store, "et", "bans.json", &rig->err));
    assert_true(add(rig, "192.0.2.1", "") && add(rig, "192.0.2.1", "et"));
    assert_int_equal(stat(path_of(rig, JOURNAL).text, &journal), 0);
    getrlimit(RLIMIT_FSIZE, &before);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){ (rlim_t)journal.st_size + 10, before.rlim_max });
    worked = (size_t)add(rig, "192.0.2.2", "") + lift(rig, "192.0.2.1", "");
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){ 2, before.rlim_max });
    worked += (size_t)add(rig, "192.0.2.2", "et") + lift(rig, "192.0.2.1", "et");
    setrlimit(RLIMIT_FSIZE, &before);

    assert_int_equal(worked, 0);
    assert_contains(rig->err.text, "cannot write");
    assert_int_equal(rig->changes[SANCTION_MADE] + rig->changes[SANCTION_LIFTED], 2);
    assert_file(rig, "bans.json",
                "[\n  {\"ip\":\"192.0.2.1\",\"reason\":\"why\",\"at\":5,\"until\":null}\n]\n");
    assert_true(add(rig, "192.0.2.3", ""));
    /* As after a crash, so that it is the journal that is read. */
    assert_int_equal(link(path_of(rig, JOURNAL).text, path_of(rig, "copy").text), 0);
    store_free(rig->store);
    rig->store = NULL;
    assert_int_equal(rename(path_of(rig, "copy").text, path_of(rig, SNAPSHOT).text), 0);
    assert_true(restart(rig));
    assert_int_equal(ban_count(rig), 2);
    assert_null(find(rig, "192.0.2.2", ""));
}

static void removed_folder_is_made_again(void **state)
{
    struct rig *rig = *state;

    assert_true(restart(rig) && add(rig, "192.0.2.1", ""));
    remove_tree(rig->folder);
    assert_true(add(rig, "192.0.2.2", ""));
    assert_true(has_file(rig, SNAPSHOT) && has_file(rig, JOURNAL));
}

static void folder_belongs_to_one_instance(void **state)
{
    struct rig *rig = *state;
    struct store *first = open_store(rig);

    assert_false(restart(rig));
    assert_contains(rig->err.text, "in use by another midlane");
    rig->lazy = true;
    assert_true(restart(rig));
    store_free(first);
    assert_false(add(rig, "192.0.2.1", ""));
    assert_contains(rig->err.text, "in use by another midlane");
}

static void lazy_folder_appears_with_the_first_ban(void **state)
{
    struct rig *rig = *state;

    rig->lazy = true;
    assert_true(restart(rig) && store_open_ban_file(rig->store, "et", "bans.json", &rig->err));
    assert_false(has_file(rig, ""));
    assert_true(add(rig, "192.0.2.1", "et") && restart(rig));
    assert_true(has_file(rig, "bans.json"));
    assert_false(has_file(rig, SNAPSHOT) || has_file(rig, JOURNAL));
}

static void ban_file_is_copied_and_is_closed_with_its_route(void **state)
{
    struct rig *rig = *state;

    assert_true(restart(rig) && store_open_ban_file(rig->store, "a", "bans-1.json", &rig->err));
    assert_true(add(rig, "192.0.2.1", "a") && add(rig, "192.0.2.1", "b"));
    assert_true(store_copy_ban_file(rig->store, "a", "bans-2.json", &rig->err));
    store_close_ban_file(rig->store, "a", false);
    assert_true(has_file(rig, "bans-1.json"));
    assert_null(find(rig, "192.0.2.1", "a"));
    assert_true(store_open_ban_file(rig->store, "a", "bans-2.json", &rig->err));
    assert_int_equal(ban_count(rig), 2);
    assert_int_equal(rig->changes[SANCTION_MADE], 2);
    store_close_ban_file(rig->store, "a", true);
    assert_null(find(rig, "192.0.2.1", "a"));
    assert_int_equal(rig->changes[SANCTION_LIFTED], 1);
}

static void ban_file_that_is_not_json_is_an_error(void **state)
{
    struct rig *rig = *state;

    put_file(rig, "bans.json", "[\n {\"ip\" 1}]");
    assert_true(restart(rig));
    assert_false(store_open_ban_file(rig->store, "et", "bans.json", &rig->err));
    assert_contains(rig->err.text, "bans.json:2:8: not JSON");
    assert_true(store_open_ban_file(rig->store, "et", "other.json", &rig->err));
    assert_false(store_copy_ban_file(rig->store, "et", "bans.json", &rig->err));
    assert_file(rig, "bans.json", "[\n {\"ip\" 1}]");
}

static void ban_file_of_another_shape_is_set_aside(void **state)
{
    static const char *const foreign = "[{\"ip\": \"192.0.2.1\", \"expires\": 5}]";
    struct rig *rig = *state;

    put_file(rig, "bans.json", foreign);
    assert_true(restart(rig) && store_open_ban_file(rig->store, "et", "bans.json", &rig->err));
    assert_int_equal(ban_count(rig), 0);
    put_file(rig, "bans.json", "42");
    assert_true(restart(rig) && store_open_ban_file(rig->store, "et", "bans.json", &rig->err));
    assert_file(rig, "bans.json.old", foreign);
    assert_file(rig, "bans.json.old.2", "42");
}

static void ban_file_of_release_1_opens(void **state)
{
    struct rig *rig = *state;
    size_t len;
    char *text = test_data_read("store/v1/folder/bans.json", &len);

    put_file(rig, "bans.json", text);
    free(text);
    assert_true(restart(rig) && store_open_ban_file(rig->store, "et", "bans.json", &rig->err));
    assert_string_equal(find(rig, "192.0.2.1", "et")->reason, "cheating");
    assert_int_equal(find(rig, "2001:db8::1", "et")->until_ms, 32503680000000);
}

static void full_ban_file_refuses_only_what_is_new(void **state)
{
    struct rig *rig = *state;
    json_t *bans = json_array();

    for (uint32_t i = 0; i < BAN_FILE_MAX; i++)
        json_array_append_new(
            bans, ban_to_json(&(struct sanction){ .range = { ip_from_v4(i), IP_BITS } }));
    assert_true(restart(rig) &&
                folder_write_json(store_folder(rig->store), "bans.json", bans, &rig->err));
    json_decref(bans);
    assert_true(store_open_ban_file(rig->store, "et", "bans.json", &rig->err));
    assert_false(add(rig, "192.0.2.1", "et"));
    assert_contains(rig->err.text, "limit of 20000");
    assert_true(add(rig, "0.0.0.1", "et") && add(rig, "192.0.2.1", ""));
}

static void expiry_is_reported_once(void **state)
{
    struct sanction ban = ban_of("192.0.2.1", "", 0);
    struct rig *rig = *state;

    assert_true(restart(rig));
    ban.until_ms = clock_unix_ms() + 200;
    assert_true(add_ban(rig, &ban));
    for (; ban_count(rig) > 0; usleep(1000))
        store_poll(rig->store);
    assert_true(clock_unix_ms() >= ban.until_ms);
    assert_int_equal(rig->changes[SANCTION_EXPIRED], rig->changes[SANCTION_MADE]);
    assert_true(restart(rig));
    assert_file(rig, SNAPSHOT, HEADER);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

static void one_routes_staff_cannot_fill_the_table(void **state)
{
    struct rig *rig = *state;
    struct sanction ban = ban_of("0.0.0.0", "guest", 0);

    rig->store = store_new(&(struct store_settings){ 0 }, &(struct store_hooks){ 0 }, &rig->err);
    for (uint32_t i = 0; i < ROUTE_SANCTIONS_MAX; i++) {
        ban.range.ip = ip_from_v4(i);
        assert_true(add_ban(rig, &ban));
    }
    assert_false(add(rig, "192.0.2.1", "guest"));
    assert_true(add(rig, "0.0.0.1", "guest"));
    assert_true(add(rig, "192.0.2.1", ""));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(restart_changes_nothing_about_a_sanction),
        TEST(any_reason_and_any_end_can_be_read_back),
        TEST(crash_loses_nothing_acknowledged),
        TEST(journal_may_end_in_half_a_line),
        TEST(long_journal_is_folded),
        TEST(bad_file_stops_the_start_and_stays),
        TEST(file_from_an_editor_is_read),
        TEST(full_disk_is_an_error_and_changes_nothing),
        TEST(removed_folder_is_made_again),
        TEST(folder_belongs_to_one_instance),
        TEST(lazy_folder_appears_with_the_first_ban),
        TEST(ban_file_is_copied_and_is_closed_with_its_route),
        TEST(ban_file_that_is_not_json_is_an_error),
        TEST(ban_file_of_another_shape_is_set_aside),
        TEST(ban_file_of_release_1_opens),
        TEST(full_ban_file_refuses_only_what_is_new),
        TEST(one_routes_staff_cannot_fill_the_table),
        TEST(expiry_is_reported_once),
    };

    log_set_level(LOG_ERROR);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
