#include "support/test.h"

#include "base/file.h"
#include "control/keep.h"
#include "control/routes.h"
#include "support/saved_state.h"

#include <fcntl.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void assert_sessions(struct relay *relay)
{
    static const char *const clients[] = { "127.1.0.1", "127.1.0.2", "127.1.0.3" };
    struct session_list sessions = { 0 };
    struct route_info raw;

    assert_true(relay_list_sessions(relay, &(struct selector){ 0 }, &sessions));
    assert_int_equal(sessions.count, ARRAY_LEN(clients));
    for (size_t i = 0; i < ARRAY_LEN(clients); i++) {
        assert_int_equal(sessions.items[i].id, i + 1);
        assert_string_equal(ip_text(&sessions.items[i].client.ip).text, clients[i]);
    }
    session_list_fini(&sessions);
    route_read(relay_find_route(relay, "raw"), &raw);
    assert_true(raw.draining);
    assert_int_equal(raw.traffic[UP].forwarded, 1);
    assert_int_equal(raw.traffic[DOWN].queued, 1);
    route_info_fini(&raw);
}

/* The workers stay parked, so it does not matter how long ago the state was saved. */
static void assert_restored(const char *path)
{
    struct checkpoint checkpoint;
    struct error err = { 0 };
    size_t len;
    char *bytes = file_read(path, 1 << 20, &len, &err);
    struct control *control = saved_state_open(&checkpoint, bytes, len, &err);
    struct store *store;

    if (!control || !control_restore(control, &err) || !control_start(control, &err))
        fail_msg("%s: %s", path, err.text);
    store = control_store(control);
    assert_int_equal(sanctions_count(store_sanctions(store), SANCTION_BAN), 1);
    assert_int_equal(sanctions_count(store_sanctions(store), SANCTION_MUTE), 1);
    assert_false(names_would_grant(store_names(store), &(struct addr){ 0 }, "alice"));
    assert_sessions(control_relay(control));
    assert_true(control_resume(control, &err));
    control_free(control);
    checkpoint_fini(&checkpoint);
    free(bytes);
}

static void every_recorded_state_is_restored(void **state)
{
    glob_t files;

    assert_int_equal(glob(SAVED_STATE_DIR "/*.state", 0, NULL, &files), 0);
    for (size_t i = 0; i < files.gl_pathc; i++)
        assert_restored(files.gl_pathv[i]);
    globfree(&files);
}

static void a_checkpoint_that_is_cut_short_is_refused(void **state)
{
    struct checkpoint whole;
    struct checkpoint part;
    struct error err;

    checkpoint_begin(&whole);
    assert_true(checkpoint_end(&whole, &err));
    for (size_t len = 0; len <= whole.bytes.len; len++) {
        assert_int_equal(
            checkpoint_open(&part, CHECKPOINT_FOR_RESTART, whole.bytes.data, len, &err),
            len == whole.bytes.len);
        checkpoint_fini(&part);
    }
    checkpoint_fini(&whole);
}

static void a_descriptor_is_given_out_once_or_closed(void **state)
{
    struct checkpoint old;
    struct checkpoint new;
    struct saved *saved;
    struct error err;
    int ends[2];

    assert_int_equal(pipe2(ends, O_CLOEXEC), 0);
    checkpoint_begin(&old);
    saved = checkpoint_enter(&old, PART_HTTP);
    saved_descriptor(saved, 1, ends[1]);
    saved_descriptor(saved, 2, ends[1]);
    saved_descriptor(saved, 3, ends[0]);
    assert_true(checkpoint_leave(&old, &err) && checkpoint_end(&old, &err));
    checkpoint_pass_descriptors(&old, true);
    assert_int_equal(fcntl(ends[1], F_GETFD), 0);

    assert_true(checkpoint_open(&new, CHECKPOINT_FOR_UPGRADE, old.bytes.data, old.bytes.len, &err));
    saved = checkpoint_enter(&new, PART_HTTP);
    assert_int_equal(saved_descriptor(saved, 1, -1), ends[1]);
    assert_int_equal(saved_descriptor(saved, 2, -1), -1);
    checkpoint_fini(&new);
    checkpoint_fini(&old);
    assert_int_equal(fcntl(ends[0], F_GETFD), -1);
    assert_int_equal(fcntl(ends[1], F_GETFD), FD_CLOEXEC);
    close(ends[1]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_recorded_state_is_restored),
        cmocka_unit_test(a_checkpoint_that_is_cut_short_is_refused),
        cmocka_unit_test(a_descriptor_is_given_out_once_or_closed),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
