#include "store/sanction_version.h"

#include "base/parse.h"
#include "store/fields.h"

int sanction_version_order(const struct sanction_version *a, const struct sanction_version *b)
{
    int64_t a_end_ms = sanction_end_ms(&a->sanction);
    int64_t b_end_ms = sanction_end_ms(&b->sanction);

    if (a->changed_ms != b->changed_ms)
        return a->changed_ms > b->changed_ms ? 1 : -1;
    if (a->lifted != b->lifted)
        return a->lifted ? 1 : -1;
    return (a_end_ms > b_end_ms) - (a_end_ms < b_end_ms);
}

void sanction_version_write(struct writer *w, const struct sanction_version *version)
{
    const struct sanction *sanction = &version->sanction;
    int64_t keep_until_ms = version->keep_until_ms;

    json_write_text(w, "kind", sanction_kind_name(sanction->kind));
    json_write_text(w, "ip", cidr_text(&sanction->range).text);
    field_write_text(w, "route", sanction->route);
    if (version->lifted) {
        json_write_flag(w, "lifted", true);
    } else {
        json_write_text(w, "reason", sanction->reason);
        json_write_text(w, "by", sanction->by);
        field_write_time(w, "at_ms", sanction->at_ms);
        field_write_rank(w, sanction->login, sanction->level);
        field_write_names(w, &sanction->names);
        if (sanction->floor_level != LEVEL_NONE) {
            json_write_text(w, "floor_level", level_name(sanction->floor_level));
            field_write_time(w, "floor_until_ms", sanction->floor_until_ms);
        }
    }
    field_write_end(w, "until_ms", sanction->until_ms);
    field_write_time(w, "changed_ms", version->changed_ms);
    if (keep_until_ms > sanction_end_ms(sanction))
        field_write_end(w, "keep_until_ms", keep_until_ms == KEEP_FOREVER ? 0 : keep_until_ms);
}

static bool read_target(const json_t *object, struct sanction *out, struct error *err)
{
    const char *const kinds[] = { sanction_kind_name(SANCTION_BAN),
                                  sanction_kind_name(SANCTION_MUTE) };
    const char *kind = field_required(object, "kind", err);
    const char *ip = kind ? field_required(object, "ip", err) : NULL;
    size_t index;

    if (!ip)
        return false;
    if (!parse_choice(kind, kinds, ARRAY_LEN(kinds), &index, err))
        return error_prefix(err, "kind ");
    out->kind = (enum sanction_kind)index;
    if (json_string_length(json_object_get(object, "route")) > ROUTE_NAME_MAX)
        return error_set(err, "\"route\" is longer than %d bytes", ROUTE_NAME_MAX);
    return cidr_parse(ip, &out->range, err) &&
           field_text(object, "route", out->route, sizeof out->route, err);
}

bool sanction_version_read(const json_t *object, struct sanction_version *out, struct error *err)
{
    struct sanction *sanction = &out->sanction;

    *out = (struct sanction_version){ 0 };
    if (!read_target(object, sanction, err) || !field_flag(object, "lifted", &out->lifted, err) ||
        !field_text(object, "reason", sanction->reason, sizeof sanction->reason, err) ||
        !field_text(object, "by", sanction->by, sizeof sanction->by, err) ||
        !field_rank(object, sanction->login, &sanction->level, err) ||
        !field_names(object, &sanction->names, err) ||
        !field_level(object, "floor_level", &sanction->floor_level, err) ||
        !field_number(object, "floor_until_ms", 0, TIME_MS_MAX, &sanction->floor_until_ms, err) ||
        !field_number(object, "at_ms", 0, TIME_MS_MAX, &sanction->at_ms, err) ||
        !field_number(object, "until_ms", 1, TIME_MS_MAX, &sanction->until_ms, err))
        return false;
    out->changed_ms = sanction->at_ms;
    if (json_is_null(json_object_get(object, "keep_until_ms")))
        out->keep_until_ms = KEEP_FOREVER;
    if (!field_number(object, "changed_ms", 0, TIME_MS_MAX, &out->changed_ms, err) ||
        !field_number(object, "keep_until_ms", 1, TIME_MS_MAX, &out->keep_until_ms, err))
        return false;
    out->keep_until_ms = MAX(out->keep_until_ms, sanction_end_ms(sanction));
    return true;
}
