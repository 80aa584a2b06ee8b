#include "cli/ctl/bans.h"

#include "base/file.h"
#include "base/json.h"
#include "base/text.h"
#include "cli/ctl/answer.h"
#include "cli/ctl/commands.h"
#include "moderation/ban_list.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    PART_BYTES = 40 * 1024, /* It fits a body even if JSON spells each byte with six. */
    IMPORT_TIMEOUT_S = 300, /* The last call returns once every ban is stored and enforced. */
};

static bool send_parts(struct ctl *ctl, json_t *body, const char *text, size_t len)
{
    do {
        char part[PART_BYTES + 1];
        size_t part_len = utf8_cut(text, len, PART_BYTES);

        /* Bytes that are not UTF-8 may offer no place to cut. */
        part_len = part_len ? part_len : MIN(len, PART_BYTES);
        memcpy(part, text, part_len);
        part[part_len] = 0;
        text += part_len;
        len -= part_len;
        json_object_set_new(body, "text", json_text(part));
        json_object_set_new(body, "more", json_boolean(len > 0));
        if (len == 0)
            ctl->client.timeout_s = IMPORT_TIMEOUT_S;
        ctl_path(ctl, "/v1/bans", NULL);
        if (!ctl_call(ctl, "POST", json_incref(body)))
            return false;
        json_object_set_new(body, "upload", json_text(ctl_text(ctl->answer.json, "upload")));
    } while (len > 0);
    return true;
}

static void print_tally(const struct ctl *ctl)
{
    const json_t *tally = ctl->answer.json;

    ctl_say("read %s: %s added, %lld lengthened, %lld in force already; %s affected here",
            command_count_text((size_t)ctl_count(tally, "lines"), "line").text,
            command_count_text((size_t)ctl_count(tally, "added"), "ban").text,
            ctl_count(tally, "lengthened"), ctl_count(tally, "kept"),
            command_count_text((size_t)ctl_count(tally, "sessions"), "player").text);
}

bool ctl_import_bans(struct ctl *ctl)
{
    const char *path = strcmp(ctl->arguments[0], "-") == 0 ? "/dev/stdin" : ctl->arguments[0];
    json_auto_t *body = ctl_command_body(ctl);
    struct ban_list list = { 0 };
    size_t len;
    char *text = body ? file_read(path, BAN_LIST_MAX_BYTES, &len, &ctl->err) : NULL;
    /* Read here too, since JSON cannot carry every byte that a wrong file may hold. */
    bool ok = text && ban_list_parse(path, text, len, 0, &list, &ctl->err);

    ban_list_fini(&list);
    if (ok) {
        json_object_set_new(body, "name", json_text(path));
        json_object_set_new(body, "route", json_text(ctl->flags[CTL_ROUTE]));
        ok = send_parts(ctl, body, text, len);
    }
    free(text);
    if (ok && !ctl_printed_json(ctl))
        print_tally(ctl);
    return ok;
}

static bool write_file(const char *path, const char *text, struct error *err)
{
    FILE *out = fopen(path, "we");
    bool ok = out && fputs(text, out) >= 0;

    if (out && fclose(out) != 0)
        ok = false;
    return ok || error_errno(err, "cannot write \"%s\"", path);
}

bool ctl_export_bans(struct ctl *ctl)
{
    const char *path = ctl->argument_count ? ctl->arguments[0] : "-";
    const char *text;
    const char *last_line;

    if (ctl->json)
        return ctl_misused(ctl, "export-bans has no JSON (use midlane ctl sanctions --json)");
    ctl_path(ctl, "/v1/bans", NULL);
    ctl_query(ctl, "route", ctl->flags[CTL_ROUTE]);
    if (!ctl_call(ctl, "GET", NULL))
        return false;
    text = ctl->answer.text ? ctl->answer.text : "";
    last_line = *text ? memrchr(text, '\n', strlen(text) - 1) : NULL;
    last_line = last_line ? last_line + 1 : text;
    if (strncmp(last_line, BAN_LIST_LEFT_OUT, strlen(BAN_LIST_LEFT_OUT)) == 0)
        fputs("midlane: bans on single routes are left out (export each with --route)\n", stderr);
    if (strcmp(path, "-") != 0)
        return write_file(path, text, &ctl->err);
    fputs(text, stdout);
    return true;
}
