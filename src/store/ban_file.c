#include "store/ban_file.h"

#include "base/clock.h"
#include "base/json.h"
#include "store/fields.h"

#include <stdlib.h>
#include <string.h>

#define TIME_S_MAX (TIME_MS_MAX / MS_PER_S)

bool ban_file_takes(const struct ban_file *file, const struct ledger *ledger,
                    const struct sanction *sanction)
{
    return sanction->kind == SANCTION_BAN && strcmp(sanction->route, file->route) == 0 &&
           !ledger_owns(ledger, sanction);
}

json_t *ban_to_json(const struct sanction *ban)
{
    return json_pack("{s:s, s:o, s:I, s:o}", "ip", cidr_text(&ban->range).text, "reason",
                     json_text(ban->reason), "at", (json_int_t)(ban->at_ms / MS_PER_S), "until",
                     ban->until_ms ? json_integer(ban->until_ms / MS_PER_S) : json_null());
}

/* The same as ban_to_json(), without an allocation for each of thousands. */
static void write_ban(struct writer *w, const struct sanction *ban, size_t index)
{
    folder_text_reserve(w, SANCTION_VERSION_JSON_MAX);
    writer_text(w, index ? ",\n  " : "[\n  ");
    json_write_begin(w);
    json_write_text(w, "ip", cidr_text(&ban->range).text);
    json_write_text(w, "reason", ban->reason);
    field_write_time(w, "at", ban->at_ms / MS_PER_S);
    field_write_end(w, "until", ban->until_ms / MS_PER_S);
    json_write_end(w);
}

static bool read_ban(json_t *object, struct sanction *out, struct error *err)
{
    static const char *const keys[] = { "ip", "reason", "at", "until" };
    const char *ip = field_required(object, "ip", err);
    size_t known = 0;
    int64_t at_s = 0;
    int64_t until_s = 0;

    *out = (struct sanction){ .kind = SANCTION_BAN };
    if (!ip || !cidr_parse(ip, &out->range, err) ||
        !field_text(object, "reason", out->reason, sizeof out->reason, err) ||
        !field_number(object, "at", 0, TIME_S_MAX, &at_s, err) ||
        !field_number(object, "until", 1, TIME_S_MAX, &until_s, err))
        return false;
    out->at_ms = at_s * MS_PER_S;
    out->until_ms = until_s * MS_PER_S;
    /* Another program's "expires", passed over, would make its ban last for ever. */
    for (size_t i = 0; i < ARRAY_LEN(keys); i++)
        known += json_object_get(object, keys[i]) != NULL;
    return known == json_object_size(object) ||
           error_set(err, "it has members besides ip, reason, at and until");
}

static bool read_entry(json_t *bans, size_t index, struct sanction *out, struct error *why)
{
    json_t *entry = json_array_get(bans, index);
    const char *ip = json_string_value(json_object_get(entry, "ip"));

    if (read_ban(entry, out, why))
        return true;
    return ip && !strstr(why->text, ip) ? error_prefix(why, "ban %zu (%.64s): ", index + 1, ip)
                                        : error_prefix(why, "ban %zu: ", index + 1);
}

bool ban_file_check(json_t *value, struct error *why)
{
    struct sanction ban;

    if (!json_is_array(value))
        return error_set(why, "not an array of bans");
    /* Backward, so that the error that is left is the first entry's. */
    for (size_t i = json_array_size(value); i-- > 0;)
        if (read_entry(value, i, &ban, why))
            return true;
    return json_array_size(value) == 0;
}

bool ban_file_load(const struct ban_file *file, struct ledger *ledger, json_t *bans, int64_t now_ms,
                   struct bad_entries *bad, struct error *err)
{
    for (size_t i = 0; i < json_array_size(bans); i++) {
        struct sanction_version version = { .exported = true };
        struct sanction *ban = &version.sanction;
        struct error why;

        if (!read_entry(bans, i, ban, &why)) {
            bad_entries_add(bad, &why);
            continue;
        }
        memcpy(ban->route, file->route, sizeof ban->route);
        if (sanction_is_over(ban, now_ms) || !ban_file_takes(file, ledger, ban))
            continue;
        if (!ledger_load(ledger, &version, now_ms, err))
            return error_prefix(err, "%s: ", file->name);
    }
    return true;
}

static bool is_for(const struct ban_file *file, const struct sanction_version *change)
{
    return change->exported && strcmp(change->sanction.route, file->route) == 0;
}

static bool is_changed(const struct ban_file *file, const struct sanction *ban,
                       const struct sanction_version changes[], size_t change_count)
{
    for (size_t i = 0; i < change_count; i++)
        if (cidr_equal(&ban->range, &changes[i].sanction.range) && is_for(file, &changes[i]))
            return true;
    return false;
}

bool ban_file_save(const struct ban_file *file, const struct ledger *ledger, struct folder *folder,
                   const struct sanction_version changes[], size_t change_count, struct error *err)
{
    int64_t now_ms = clock_unix_ms();
    struct writer text = { 0 };
    size_t before = 0;
    size_t count = 0;

    for (const struct sanction *ban = NULL; (ban = sanctions_next(ledger->sanctions, ban));) {
        if (!ban_file_takes(file, ledger, ban) || sanction_is_over(ban, now_ms))
            continue;
        before++;
        if (!is_changed(file, ban, changes, change_count))
            write_ban(&text, ban, count++);
    }
    for (size_t i = 0; i < change_count; i++)
        if (is_for(file, &changes[i]) && !changes[i].lifted)
            write_ban(&text, &changes[i].sanction, count++);
    if (count > before && count > BAN_FILE_MAX) {
        free(text.data);
        return error_set(err, "the limit of %d bans a server is reached (lift some, or use ranges)",
                         BAN_FILE_MAX);
    }
    if (count == 0)
        return change_count ? folder_write(folder, file->name, "[]\n", strlen("[]\n"), err)
                            : folder_remove(folder, file->name, err);
    folder_text_reserve(&text, sizeof "\n]\n");
    writer_text(&text, "\n]\n");
    return folder_write_text(folder, file->name, &text, err);
}

void ban_file_unload(const struct ban_file *file, struct ledger *ledger)
{
    for (const struct sanction *ban = sanctions_next(ledger->sanctions, NULL), *next; ban;
         ban = next) {
        next = sanctions_next(ledger->sanctions, ban);
        if (ban_file_takes(file, ledger, ban))
            ledger_apply(ledger,
                         &(struct sanction_version){ *ban, .lifted = true, .exported = true }, 0);
    }
}
