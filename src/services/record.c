#include "services/record.h"

#include "base/async_writer.h"
#include "base/file.h"
#include "base/log.h"
#include "base/loop.h"
#include "base/text.h"
#include "inspect/pcap.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { BUFFER_BYTES = 8 << 20, WIND_DOWN_POLL_US = 5000 };

/* While it taps, `written`, `stopped` and `record` are the route's worker's. */
struct recording {
    struct list node;
    struct tap tap;
    char *path;
    int fd;
    struct async_writer *async_writer;
    atomic_uint_fast64_t max_bytes;
    uint64_t written;
    bool stopped;
    uint8_t record[PCAP_RECORD_MAX];
};

/* A recording as it is saved. */
struct kept_recording {
    struct list node;
    uint64_t route_id;
    char path[PATH_MAX];
    int fd;
    uint64_t written;
    bool stopped;
    uint64_t missing;
};

struct recorder {
    struct watcher watcher;
    struct control *control;
    struct list recordings;
    struct list ending; /* Recordings whose file has yet to take the rest. */
    struct list kept;   /* Restored, until their routes start. */
    struct event *timer;
};

static void warn_of_failure(const struct recording *recording, int failure)
{
    log_warn("recording stopped: the file cannot be written", FIELD_TEXT("file", recording->path),
             FIELD_TEXT("error", strerror(failure)));
}

static void on_report(const struct tap *tap, const struct tap_report *report)
{
    struct recording *recording = CONTAINER_OF(tap, struct recording, tap);
    bool up = report->direction == UP;
    const struct frame frame = { up ? report->client : report->local,
                                 up ? report->local : report->client, report->data, report->len };
    struct writer w = writer_of(recording->record, sizeof recording->record);
    int failure = async_writer_failure(recording->async_writer);

    if (recording->stopped)
        return;
    pcap_write_record(&w, report->unix_ns, &frame);
    recording->stopped = failure || recording->written + w.len > recording->max_bytes;
    if (failure)
        warn_of_failure(recording, failure);
    else if (recording->stopped)
        log_warn("recording stopped: the file has reached its size cap",
                 FIELD_TEXT("file", recording->path),
                 FIELD_COUNT("record_max_size", recording->max_bytes));
    else if (async_writer_write(recording->async_writer, w.data, w.len))
        recording->written += w.len;
}

static int open_file(const char *path, struct error *err)
{
    /* Without O_NONBLOCK, a FIFO that nobody reads would hang the control thread. */
    int fd = open(path, O_WRONLY | O_CREAT | O_NONBLOCK | O_CLOEXEC, 0600);

    if (fd < 0)
        error_errno(err, "cannot record to \"%s\"", path);
    return fd;
}

/* Passwords are in it, so a file that was there already is made private too. */
static bool begin_file(struct recording *recording, struct error *err)
{
    uint8_t header[PCAP_HEADER_BYTES];
    struct writer w = writer_of(header, sizeof header);
    struct stat status;

    pcap_write_header(&w);
    if (fstat(recording->fd, &status) != 0 ||
        (S_ISREG(status.st_mode) &&
         (fchmod(recording->fd, 0600) != 0 || ftruncate(recording->fd, 0) != 0)) ||
        (!S_ISFIFO(status.st_mode) && !file_write_all(recording->fd, header, sizeof header)))
        return error_errno(err, "cannot record to \"%s\"", recording->path);
    recording->async_writer = async_writer_new(recording->fd, BUFFER_BYTES, err);
    /* A pipe may be full already. */
    if (recording->async_writer && S_ISFIFO(status.st_mode))
        async_writer_write(recording->async_writer, header, sizeof header);
    return recording->async_writer != NULL;
}

/* Waits for its file, unless async_writer_wind_down() has said yes. */
static void free_recording(struct recording *recording)
{
    int failure;

    if (recording->async_writer && async_writer_dropped(recording->async_writer))
        log_warn("the recording misses datagrams: the disk fell behind",
                 FIELD_TEXT("file", recording->path),
                 FIELD_COUNT("missing", async_writer_dropped(recording->async_writer)));
    failure = async_writer_free(recording->async_writer);
    if (failure && !recording->stopped)
        warn_of_failure(recording, failure);
    /* If its number were used again, the writer would write the rest to that file or socket. */
    if (failure != ETIMEDOUT)
        fd_close(&recording->fd);
    list_remove(&recording->node);
    free(recording->path);
    free(recording);
}

static void tend_endings(LOOP_ARG)
{
    struct recorder *recorder = arg;

    LIST_EACH_OF (struct recording, recording, &recorder->ending, node)
        if (async_writer_wind_down(recording->async_writer))
            free_recording(recording);
    if (!list_empty(&recorder->ending))
        event_add(recorder->timer, &(struct timeval){ .tv_usec = WIND_DOWN_POLL_US });
}

static void end_recording(struct recorder *recorder, struct recording *recording)
{
    relay_untap(control_relay(recorder->control), &recording->tap);
    list_remove(&recording->node);
    list_append(&recorder->ending, &recording->node);
    event_active(recorder->timer, EV_TIMEOUT, 0);
}

/* Two writers would garble the file, so here alone a recording that is ending is waited for. */
static void take_over_file(struct recorder *recorder, int fd)
{
    struct stat ours;
    struct stat theirs;

    LIST_EACH_OF (struct recording, recording, &recorder->ending, node)
        if (fstat(fd, &ours) == 0 && fstat(recording->fd, &theirs) == 0 &&
            ours.st_dev == theirs.st_dev && ours.st_ino == theirs.st_ino)
            free_recording(recording);
}

static struct kept_recording *find_kept(struct recorder *recorder, const struct route *route)
{
    LIST_EACH_OF (struct kept_recording, kept, &recorder->kept, node)
        if (kept->route_id == route_id(route) &&
            strcmp(kept->path, route_spec_of(route)->record_path) == 0)
            return kept;
    return NULL;
}

/* False if the file is no longer as it was left, after a restart. */
static bool continue_file(struct recording *recording, struct kept_recording *kept)
{
    struct error ignored;
    int fd = kept->fd >= 0 ? kept->fd : open_file(kept->path, &ignored);

    if (kept->fd < 0 && (fd < 0 || lseek(fd, 0, SEEK_END) != (off_t)kept->written)) {
        fd_close(&fd);
        return false;
    }
    kept->fd = -1;
    recording->fd = fd;
    recording->written = kept->written;
    recording->stopped = kept->stopped;
    return true;
}

static bool start_file(struct recorder *recorder, struct recording *recording,
                       const struct route *route, struct error *err)
{
    struct kept_recording *kept = find_kept(recorder, route);

    if (kept && continue_file(recording, kept)) {
        recording->async_writer = async_writer_new(recording->fd, BUFFER_BYTES, err);
        if (recording->async_writer)
            async_writer_add_dropped(recording->async_writer, kept->missing);
        return recording->async_writer != NULL;
    }
    recording->fd = open_file(route_spec_of(route)->record_path, err);
    take_over_file(recorder, recording->fd);
    return recording->fd >= 0 && begin_file(recording, err);
}

static bool begin_recording(struct recorder *recorder, const struct route *route, struct error *err)
{
    const struct route_spec *spec = route_spec_of(route);
    struct recording *recording = calloc(1, sizeof *recording);

    if (!recording)
        return error_no_memory(err);
    recording->tap = (struct tap){ TAP_WIRE, route_id(route), .report = on_report };
    recording->path = strdup(spec->record_path);
    recording->fd = -1;
    recording->max_bytes = spec->record_max_bytes;
    recording->written = PCAP_HEADER_BYTES;
    if ((recording->path || error_no_memory(err)) && start_file(recorder, recording, route, err) &&
        relay_tap(control_relay(recorder->control), &recording->tap, err)) {
        list_append(&recorder->recordings, &recording->node);
        log_info("recording", FIELD_TEXT("file", recording->path), FIELD_TEXT("route", spec->name));
        return true;
    }
    free_recording(recording);
    return false;
}

static void on_route(struct watcher *watcher, struct route *route, enum route_change change)
{
    struct recorder *recorder = CONTAINER_OF(watcher, struct recorder, watcher);
    const struct route_spec *spec = route_spec_of(route);
    const char *path = change == ROUTE_STOPPING ? NULL : spec->record_path;
    struct error err;

    if (checkpoint_is_check(control_checkpoint(recorder->control)))
        return;
    LIST_EACH_OF (struct recording, recording, &recorder->recordings, node) {
        if (recording->tap.route_id != route_id(route))
            continue;
        recording->max_bytes = spec->record_max_bytes;
        if (path && strcmp(path, recording->path) == 0)
            return;
        end_recording(recorder, recording);
    }
    if (path && !begin_recording(recorder, route, &err))
        log_error("not recording", FIELD_TEXT("error", err.text), FIELD_TEXT("route", spec->name));
}

static void drop_kept(struct watcher *watcher)
{
    struct recorder *recorder = CONTAINER_OF(watcher, struct recorder, watcher);

    LIST_EACH_OF (struct kept_recording, kept, &recorder->kept, node) {
        fd_close(&kept->fd);
        list_remove(&kept->node);
        free(kept);
    }
}

static void keep_recording(struct kept_recording *kept, struct saved *saved)
{
    SAVED_UNSIGNED(saved, 1, kept->route_id);
    saved_text(saved, 2, kept->path, sizeof kept->path);
    kept->fd = saved_descriptor(saved, 3, kept->fd);
    SAVED_UP_TO(saved, 4, kept->written, INT64_MAX);
    SAVED_BOOL(saved, 5, kept->stopped);
    SAVED_UNSIGNED(saved, 6, kept->missing);
    saved_leave(saved);
}

/* Half a record would spoil all that follows it. */
static void flush(const struct recording *recording, struct saved *saved)
{
    if (!async_writer_flush(recording->async_writer))
        saved_fail(saved, "the recording \"%s\" does not take what is written to it",
                   recording->path);
}

static void keep_recorder(struct control *control, void *state, struct saved *saved)
{
    struct recorder *recorder = state;

    (void)control;
    LIST_EACH_OF (struct recording, recording, &recorder->ending, node)
        flush(recording, saved);
    LIST_EACH_OF (struct recording, recording, &recorder->recordings, node) {
        struct kept_recording kept = { .route_id = recording->tap.route_id,
                                       .fd = recording->fd,
                                       .written = recording->written,
                                       .stopped = recording->stopped,
                                       .missing = async_writer_dropped(recording->async_writer) };

        text_copy(kept.path, sizeof kept.path, recording->path);
        flush(recording, saved);
        if (saved_enter(saved, 1, true))
            keep_recording(&kept, saved);
    }
    for (size_t count = 0; count < ROUTES_MAX && saved_enter(saved, 1, false); count++) {
        struct kept_recording *kept = calloc(1, sizeof *kept);

        if (!kept) {
            saved_fail_no_memory(saved);
            saved_leave(saved);
            return;
        }
        keep_recording(kept, saved);
        list_append(&recorder->kept, &kept->node);
    }
}

static bool open_recorder(struct control *control, void **state, struct error *err)
{
    const struct config *config = control_config(control);
    struct recorder *recorder;

    /* A bad path fails the start, but an earlier recording is replaced only once its route runs. */
    for (size_t i = 0; i < config->route_count; i++) {
        const char *path = config->routes[i]->record_path;
        struct stat status;
        int fd;

        if (!path || (stat(path, &status) == 0 && S_ISFIFO(status.st_mode)))
            continue;
        fd = open_file(path, err);
        if (fd < 0)
            return false;
        fd_close(&fd);
    }
    recorder = calloc(1, sizeof *recorder);
    if (!recorder)
        return error_no_memory(err);
    recorder->timer = evtimer_new(control_base(control), tend_endings, recorder);
    recorder->watcher.route = on_route;
    recorder->watcher.resumed = drop_kept;
    recorder->control = control;
    list_init(&recorder->recordings);
    list_init(&recorder->ending);
    list_init(&recorder->kept);
    control_watch(control, &recorder->watcher);
    *state = recorder;
    return true;
}

static void close_recorder(struct control *control, void *state)
{
    struct recorder *recorder = state;

    control_unwatch(control, &recorder->watcher);
    LIST_EACH_OF (struct recording, recording, &recorder->recordings, node)
        end_recording(recorder, recording);
    LIST_EACH_OF (struct recording, recording, &recorder->ending, node)
        free_recording(recording);
    drop_kept(&recorder->watcher);
    event_free(recorder->timer);
    free(recorder);
}

const struct service record_service = {
    .open = open_recorder, .close = close_recorder, .keep = keep_recorder, .part = PART_RECORDINGS
};
