#include "services/admin/bans.h"

#include "base/clock.h"
#include "base/json.h"
#include "base/loop.h"
#include "base/memory.h"
#include "base/random.h"
#include "control/import.h"
#include "http/reply.h"
#include "services/admin/commands.h"
#include "services/admin/lookup.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define UPLOAD_IDLE_NS (60 * NS_PER_S)

enum { BANS_PER_STEP = 256 };

/* A body is buffered before its token is checked, so a long list comes as many short ones. */
struct upload {
    char id[sizeof "0123456789abcdef"];
    struct evbuffer *text;
    struct event *timeout;
};

void admin_drop_upload(struct admin *admin)
{
    if (!admin->upload)
        return;
    evbuffer_free(admin->upload->text);
    event_free(admin->upload->timeout);
    free(admin->upload);
    admin->upload = NULL;
}

static void on_timeout(LOOP_ARG)
{
    admin_drop_upload(arg);
}

static void begin_upload(struct admin *admin)
{
    struct upload *upload = memory_alloc_or_exit(sizeof *upload);

    admin_drop_upload(admin);
    snprintf(upload->id, sizeof upload->id, "%016" PRIx64, random_u64());
    upload->text = evbuffer_new();
    upload->timeout = evtimer_new(control_base(admin->control), on_timeout, admin);
    admin->upload = upload;
}

/* On failure it has answered the call. `id` is NULL for the first part. */
static bool add_part(struct admin *admin, struct http_call *call, const char *id,
                     const json_t *text)
{
    if (!id)
        begin_upload(admin);
    if (!admin->upload || (id && strcmp(admin->upload->id, id) != 0)) {
        http_fail_field(call, 409, "upload",
                        "that upload has timed out or given way to another (start again)");
        return false;
    }
    if (json_string_length(text) > BAN_LIST_MAX_BYTES - evbuffer_get_length(admin->upload->text)) {
        admin_drop_upload(admin);
        http_fail_field(call, 413, "text", "the list is larger than the limit of %d MiB",
                        BAN_LIST_MAX_BYTES >> 20);
        return false;
    }
    evbuffer_add(admin->upload->text, json_string_value(text), json_string_length(text));
    loop_after(admin->upload->timeout, UPLOAD_IDLE_NS);
    return true;
}

static void import_text(struct admin *admin, struct http_call *call, const struct command *command,
                        const char *name, const char *text, size_t len)
{
    struct import_tally tally;
    struct ban_list list;
    struct error err;

    if (!ban_list_parse(name ? name : "text", text, len, command->duration_ms, &list, &err))
        http_fail_error(call, 400, "text", &err);
    else if (!import_bans(admin->control, command, &list, &tally, &err))
        http_fail(call, 500, "%s", err.text);
    else
        http_reply(call, 200,
                   json_pack("{s:o, s:o, s:o, s:o, s:o}", "lines", json_count(list.lines), "added",
                             json_count(tally.added), "lengthened", json_count(tally.lengthened),
                             "kept", json_count(tally.kept), "sessions",
                             json_count(tally.sessions)));
    ban_list_fini(&list);
}

void admin_import_bans(struct http_call *call, void *arg)
{
    struct admin *admin = arg;
    struct command command = admin_command(call, COMMAND_BAN);
    const json_t *body;
    const json_t *text;
    const char *name;
    const char *id;

    if (!admin_read_body(call, body_read_import, &command) ||
        (command.target.route[0] && !admin_find_route(admin, call, command.target.route, "route")))
        return;
    body = http_parsed_body(call);
    text = json_member(body, "text");
    name = json_string_value(json_member(body, "name"));
    id = json_string_value(json_member(body, "upload"));
    if (json_is_true(json_member(body, "more"))) {
        if (add_part(admin, call, id, text))
            http_reply(call, 202, json_pack("{s:s}", "upload", admin->upload->id));
    } else if (!id) {
        import_text(admin, call, &command, name, json_string_value(text), json_string_length(text));
    } else if (add_part(admin, call, id, text)) {
        import_text(admin, call, &command, name,
                    (const char *)evbuffer_pullup(admin->upload->text, -1),
                    evbuffer_get_length(admin->upload->text));
        admin_drop_upload(admin);
    }
}

struct export_reply {
    struct reply reply;
    struct sanction_cursor cursor;
    char route[ROUTE_NAME_MAX + 1];
    size_t left_out;
};

static bool step_export(struct reply *reply)
{
    struct export_reply *out = CONTAINER_OF(reply, struct export_reply, reply);
    int64_t now_ms = clock_unix_ms();

    for (int i = 0; i < BANS_PER_STEP; i++) {
        const struct sanction *ban = sanction_cursor_next(&out->cursor);
        char line[BAN_LIST_LINE_BYTES];
        struct writer w = writer_of(line, sizeof line);

        if (!ban && out->left_out > 0 && !out->route[0])
            reply_printf(reply, BAN_LIST_LEFT_OUT "%s on single routes\n",
                         command_count_text(out->left_out, "ban").text);
        if (!ban)
            return false;
        if (ban->kind != SANCTION_BAN || sanction_is_over(ban, now_ms))
            continue;
        if (strcmp(ban->route, out->route) == 0) {
            ban_list_write(&w, ban, now_ms);
            reply_add(reply, line, w.len);
        } else {
            out->left_out++;
        }
    }
    return true;
}

static void release_export(struct reply *reply)
{
    struct export_reply *out = CONTAINER_OF(reply, struct export_reply, reply);

    sanction_cursor_fini(&out->cursor);
    free(out);
}

void admin_export_bans(struct http_call *call, void *arg)
{
    struct admin *admin = arg;
    struct export_reply *out;
    struct selector filter;

    if (!admin_read_filter(admin, call, &filter))
        return;
    out = malloc(sizeof *out);
    if (!out) {
        http_fail(call, 500, "out of memory");
        return;
    }
    *out = (struct export_reply){ { step_export, release_export, "text/plain; charset=utf-8" } };
    memcpy(out->route, filter.route, sizeof out->route);
    sanction_cursor_init(&out->cursor, store_sanctions(control_store(admin->control)));
    reply_start(&out->reply, call);
}
