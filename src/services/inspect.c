#include "services/inspect.h"

#include "base/async_writer.h"
#include "base/log.h"
#include "base/terminal.h"
#include "inspect/inspector.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { BUFFER_BYTES = 8 << 20 };

struct live {
    struct tap tap;
    pthread_mutex_t lock;
    struct inspector *inspector;
    struct async_writer *async_writer;
    bool warned;
    uint64_t last_session_id;
    uint64_t last_restored_id; /* Up to this one, their handshakes were not seen here. */
};

static void write_line(void *arg, const char *line, size_t len)
{
    struct live *live = arg;
    int failure = async_writer_failure(live->async_writer);

    if ((async_writer_write(live->async_writer, line, len) && !failure) || live->warned)
        return;
    live->warned = true;
    log_warn("--inspect is dropping lines: stdout does not take them",
             FIELD_TEXT("error", failure ? strerror(failure) : NULL));
}

static void on_report(const struct tap *tap, const struct tap_report *report)
{
    struct live *live = CONTAINER_OF(tap, struct live, tap);
    struct inspected datagram = inspected_from_tap(report);

    pthread_mutex_lock(&live->lock);
    live->last_session_id = MAX(live->last_session_id, report->session_id);
    datagram.midway = report->session_id && report->session_id <= live->last_restored_id;
    inspector_show(live->inspector, &datagram);
    pthread_mutex_unlock(&live->lock);
}

static void close_live(struct control *control, void *state)
{
    struct live *live = state;

    relay_untap(control_relay(control), &live->tap);
    if (live->async_writer && async_writer_dropped(live->async_writer))
        log_warn("--inspect dropped lines",
                 FIELD_COUNT("lines", async_writer_dropped(live->async_writer)));
    async_writer_free(live->async_writer);
    inspector_free(live->inspector);
    pthread_mutex_destroy(&live->lock);
    free(live);
}

static bool open_live(struct control *control, void **state, struct error *err)
{
    const struct config *config = control_config(control);
    const struct inspect_config *wanted = &config->inspect;
    struct live *live;

    if (!wanted->enabled)
        return true;
    live = calloc(1, sizeof *live);
    if (!live)
        return error_no_memory(err);
    live->tap = (struct tap){ .kinds = TAP_FATE, .report = on_report };
    pthread_mutex_init(&live->lock, NULL);
    live->inspector = inspector_new(&(struct inspector_settings){
        .json = wanted->json,
        .raw = wanted->raw,
        .secrets = wanted->secrets,
        .color = color_wanted(STDOUT_FILENO, config->log.no_color),
        .only = wanted->only,
        .hide = wanted->hide,
        .write = write_line,
        .arg = live,
    });
    if ((live->inspector || error_no_memory(err)) &&
        (live->async_writer = async_writer_new(STDOUT_FILENO, BUFFER_BYTES, err)) &&
        relay_tap(control_relay(control), &live->tap, err)) {
        if (wanted->secrets)
            log_warn("--inspect-secrets shows passwords and timeout codes");
        *state = live;
        return true;
    }
    close_live(control, live);
    return false;
}

static void keep_live(struct control *control, void *state, struct saved *saved)
{
    struct live *live = state;
    uint64_t dropped = saved->restoring ? 0 : async_writer_dropped(live->async_writer);

    (void)control;
    SAVED_UNSIGNED(saved, 1, live->last_session_id);
    SAVED_UNSIGNED(saved, 2, dropped);
    if (saved->restoring) {
        live->last_restored_id = live->last_session_id;
        async_writer_add_dropped(live->async_writer, dropped);
    }
    /* Players do not wait for a reader that is known to be behind. */
    if (!live->warned)
        async_writer_flush(live->async_writer);
}

const struct service inspect_service = {
    .open = open_live, .close = close_live, .keep = keep_live, .part = PART_INSPECT
};
