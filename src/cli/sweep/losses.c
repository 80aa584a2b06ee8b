#include "cli/sweep/losses.h"

#include "base/json.h"
#include "base/log.h"
#include "base/text.h"
#include "games/game.h"
#include "inspect/inspector.h"
#include "services/report_file.h"

#include <pthread.h>
#include <stdlib.h>

enum { TEXT_BYTES = 160, WORDS_OF_ORIGIN = 3 };

struct loss {
    uint64_t session_id;
    uint64_t number;
    size_t len;
    enum direction direction;
    bool on_named_link;
    char text[TEXT_BYTES];
};

struct losses {
    struct tap tap;
    pthread_mutex_t lock;
    struct inspector *inspector;
    struct report_file file;
    struct loss *current; /* What the inspector is describing, if it was lost. */
    uint64_t total;
    struct loss items[LOSSES_MAX];
};

/* Keeps what follows the time, the client and the direction. */
static void take_line(void *arg, const char *line, size_t len)
{
    struct losses *losses = arg;
    const char *end = line + len - 1;

    if (!losses->current)
        return;
    for (int words = 0; words < WORDS_OF_ORIGIN && line < end; line++)
        words += *line == ' ';
    len = utf8_cut(line, (size_t)(end - line), TEXT_BYTES - sizeof "...");
    snprintf(losses->current->text, TEXT_BYTES, "%.*s%s", (int)len, line,
             line + len < end ? "..." : "");
}

/* The inspector sees what arrives too, since it knows a game by its handshake. */
static void on_report(const struct tap *tap, const struct tap_report *report)
{
    struct losses *losses = CONTAINER_OF(tap, struct losses, tap);
    struct inspected datagram = inspected_from_tap(report);

    datagram.game = &auto_game;
    datagram.fate = (struct fate){ 0 };
    pthread_mutex_lock(&losses->lock);
    losses->current = NULL;
    if (report->fate.drop == DROP_LINK_LOSS && losses->total++ < LOSSES_MAX) {
        losses->current = &losses->items[losses->total - 1];
        *losses->current = (struct loss){ report->session_id, report->fate.number, report->len,
                                          report->direction, report->link_name != NULL };
    }
    inspector_show(losses->inspector, &datagram);
    pthread_mutex_unlock(&losses->lock);
}

static void losses_free(struct losses *losses)
{
    report_file_close(&losses->file);
    inspector_free(losses->inspector);
    pthread_mutex_destroy(&losses->lock);
    free(losses);
}

struct losses *losses_open(struct relay *relay, const char *path, struct error *err)
{
    struct losses *losses = calloc_or_error(sizeof *losses, err);

    if (!losses)
        return NULL;
    losses->tap = (struct tap){ .kinds = TAP_FATE, .report = on_report };
    pthread_mutex_init(&losses->lock, NULL);
    losses->inspector = inspector_new(
        &(struct inspector_settings){ .raw = true, .write = take_line, .arg = losses });
    if (report_file_open(&losses->file, path, err) && (losses->inspector || error_no_memory(err)) &&
        report_file_start(&losses->file, err) && relay_tap(relay, &losses->tap, err))
        return losses;
    losses_free(losses);
    return NULL;
}

static json_t *loss_json(const struct loss *loss)
{
    return json_pack("{s:s, s:o, s:o, s:o, s:b, s:o}", "direction", direction_name(loss->direction),
                     "number", json_count(loss->number), "bytes", json_count(loss->len), "session",
                     json_count(loss->session_id), "named_link", loss->on_named_link, "text",
                     json_text(loss->text));
}

void losses_close(struct losses *losses, struct relay *relay)
{
    json_t *list;
    json_t *all;
    char *text;
    struct error err;

    if (!losses)
        return;
    relay_untap(relay, &losses->tap);
    list = json_array();
    for (size_t i = 0; i < MIN(losses->total, LOSSES_MAX); i++)
        list = json_appended(list, loss_json(&losses->items[i]));
    all = json_pack("{s:o, s:o}", "total", json_count(losses->total), "lost", list);
    text = json_dumps(all, JSON_INDENT(2));
    if (!report_file_write(&losses->file, text, &err))
        log_error("--losses failed", FIELD_TEXT("error", err.text));
    free(text);
    json_decref(all);
    losses_free(losses);
}
