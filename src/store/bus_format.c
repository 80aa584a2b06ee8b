#include "store/bus_format.h"

#include "base/parse.h"
#include "base/reader.h"
#include "store/fields.h"

#include <ctype.h>
#include <endian.h>
#include <inttypes.h>
#include <sodium.h>
#include <string.h>

static bool read_hex(struct reader *r, void *out, size_t len)
{
    const uint8_t *hex;

    return reader_take(r, 2 * len, &hex) &&
           sodium_hex2bin(out, len, (const char *)hex, 2 * len, NULL, NULL, NULL) == 0;
}

static bool read_run(struct reader *r, uint64_t *run)
{
    if (!read_hex(r, run, sizeof *run))
        return false;
    *run = be64toh(*run);
    return *run != 0 && reader_left(r) == 0;
}

void bus_write_token(struct writer *w, const char *text)
{
    for (const uint8_t *c = (const uint8_t *)text; *c; c++) {
        if ((*c < 0x80 && isalnum(*c)) || *c == '-' || *c == '_')
            writer_u8(w, *c);
        else
            writer_printf(w, "=%02x", *c);
    }
}

/* Up to the next dot or the end. The caller checks the whole key by writing it again. */
static void read_token(struct reader *r, char *out, size_t size)
{
    struct writer w = writer_of(out, size);

    for (uint8_t c; reader_u8(r, &c) && c != '.' && (c != '=' || read_hex(r, &c, 1));)
        writer_u8(&w, c);
    writer_finish(&w);
}

static void replace_all(char *text, char from, char to)
{
    while ((text = strchr(text, from)))
        *text = to;
}

void bus_write_sanction_version_key(struct writer *w, const struct sanction *sanction,
                                    const char *instance)
{
    struct addr_text range = cidr_text(&sanction->range);

    replace_all(range.text, '.', '_');
    replace_all(range.text, ':', '-');
    writer_printf(w, "%s.%s", sanction_kind_name(sanction->kind), range.text);
    if (!sanction->route[0])
        return;
    writer_u8(w, '.');
    bus_write_token(w, instance);
    writer_u8(w, '.');
    bus_write_token(w, sanction->route);
}

bool bus_read_sanction_version_key(const char *key, struct sanction *out,
                                   char instance[INSTANCE_NAME_MAX + 1], struct error *err)
{
    struct reader r = reader_of(key, strlen(key));
    char again[BUS_KEY_MAX + 1];
    struct writer w = writer_of(again, sizeof again);
    struct addr_text range;
    char kind[sizeof "mute"];

    *out = (struct sanction){ 0 };
    read_token(&r, kind, sizeof kind);
    read_token(&r, range.text, sizeof range.text);
    read_token(&r, instance, INSTANCE_NAME_MAX + 1);
    read_token(&r, out->route, sizeof out->route);
    out->kind = strcmp(kind, sanction_kind_name(SANCTION_BAN)) == 0 ? SANCTION_BAN : SANCTION_MUTE;
    replace_all(range.text, '_', '.');
    replace_all(range.text, '-', ':');
    if (cidr_parse(range.text, &out->range, err) && !instance[0] == !out->route[0]) {
        bus_write_sanction_version_key(&w, out, instance);
        if (strcmp(writer_finish(&w), key) == 0)
            return true;
    }
    return error_set(err, "the key is not one such as ban.192_0_2_0/24 or mute.2001-db8--1");
}

static void open_entry(struct writer *w, const char *instance)
{
    json_write_begin(w);
    json_write_count(w, "version", FORMAT_VERSION);
    json_write_text(w, "instance", instance);
}

static json_t *parse_entry(const char *text, size_t len, struct error *err)
{
    json_t *object;

    if (len > BUS_VALUE_MAX) {
        error_set(err, "longer than %d bytes", BUS_VALUE_MAX);
        return NULL;
    }
    object = fields_parse(text, len, NULL, err);
    if (object && fields_check_version(object, err))
        return object;
    json_decref(object);
    return NULL;
}

void bus_write_sanction_version(struct writer *w, const struct sanction_version *version,
                                const char *instance)
{
    open_entry(w, instance);
    sanction_version_write(w, version);
    json_write_end(w);
}

bool bus_read_sanction_version(const char *text, size_t len, const struct sanction *target,
                               struct sanction_version *out, struct error *err)
{
    const struct sanction *found = &out->sanction;
    json_auto_t *object = parse_entry(text, len, err);
    bool ok = object && sanction_version_read(object, out, err);

    if (ok && (found->kind != target->kind || !cidr_equal(&found->range, &target->range) ||
               strcmp(found->route, target->route) != 0))
        return error_set(err, "its kind, ip or route is not the key's");
    return ok;
}

void bus_write_claim_key(struct writer *w, const struct name_claim *claim)
{
    writer_hex(w, claim->look.bytes, sizeof claim->look.bytes);
    writer_printf(w, ".%016" PRIx64, claim->run);
}

bool bus_read_claim_key(const char *key, struct name_claim *out, struct error *err)
{
    struct reader r = reader_of(key, strlen(key));

    *out = (struct name_claim){ 0 };
    return (read_hex(&r, out->look.bytes, sizeof out->look.bytes) && reader_match(&r, ".", 1) &&
            read_run(&r, &out->run)) ||
           error_set(err, "the key is not 32 hex digits, a dot and 16 more");
}

void bus_write_claim(struct writer *w, const struct name_claim *claim, const char *instance)
{
    open_entry(w, instance);
    json_write_text(w, "name", claim->name);
    json_write_text(w, "wanted", claim->wanted);
    json_write_addr(w, "client", &claim->client);
    field_write_time(w, "since_ms", claim->since_ms);
    field_write_text(w, "route", claim->route);
    json_write_end(w);
}

static bool read_client(const json_t *object, struct addr *out, struct error *err)
{
    const char *text = field_required(object, "client", err);

    return text && addr_parse(text, out, err);
}

bool bus_read_claim(const char *text, size_t len, struct name_claim *claim, struct error *err)
{
    json_auto_t *object = parse_entry(text, len, err);

    claim->held = object && field_required(object, "name", err) &&
                  field_text(object, "name", claim->name, sizeof claim->name, err) &&
                  field_text(object, "wanted", claim->wanted, sizeof claim->wanted, err) &&
                  field_text(object, "instance", claim->instance, sizeof claim->instance, err) &&
                  field_number(object, "since_ms", 0, TIME_MS_MAX, &claim->since_ms, err) &&
                  field_text(object, "route", claim->route, sizeof claim->route, err) &&
                  read_client(object, &claim->client, err);
    return claim->held;
}

/* `ip` is always a CIDR, since older releases read no other range. */
static void write_target(struct writer *w, const struct command *command)
{
    struct cidr first;
    bool is_cidr = span_is_cidr(&command->target.range, &first);

    json_write_text(w, "ip", cidr_text(&first).text);
    if (!is_cidr)
        json_write_text(w, "range", span_text(&command->target.range).text);
    if (command->is_repeat)
        json_write_flag(w, "repeat", true);
}

static void open_message(struct writer *w, const struct bus_identity *from)
{
    open_entry(w, from->instance);
    json_write_key(w, "run");
    writer_printf(w, "\"%016" PRIx64 "\"", from->run);
}

static bool read_sender(const json_t *object, struct bus_identity *from, struct error *err)
{
    const char *run = json_string_value(json_object_get(object, "run"));
    struct reader r = reader_of(run, run ? strlen(run) : 0);

    if (run && !read_run(&r, &from->run))
        return error_set(err, "\"run\" is not 16 hex digits");
    return field_text(object, "instance", from->instance, sizeof from->instance, err);
}

static bool read_question(const json_t *object, uint64_t *out, struct error *err)
{
    int64_t question = 0;
    bool ok = field_number(object, "question", 0, QUESTION_MAX, &question, err);

    *out = (uint64_t)question;
    return ok;
}

void bus_write_command(struct writer *w, const struct command *command,
                       const struct bus_identity *from)
{
    open_message(w, from);
    json_write_text(w, "command", command_types[command->kind].name);
    write_target(w, command);
    json_write_text(w, "by", command->by);
    field_write_rank(w, command->login, command->level);
    if (command->question)
        json_write_count(w, "question", command->question);
    if (command_types[command->kind].takes & TAKES_DESTINATION)
        json_write_text(w, "destination", command->destination);
    if (command_types[command->kind].takes & TAKES_REASON)
        json_write_text(w, "reason", command->reason);
    json_write_end(w);
}

static bool read_kind(const char *name, enum command_kind *kind, struct error *err)
{
    char known[128];
    struct writer w = writer_of(known, sizeof known);

    for (*kind = 0; *kind < COMMAND_KINDS; ++*kind) {
        if (!command_types[*kind].shared)
            continue;
        if (strcmp(name, command_types[*kind].name) == 0)
            return true;
        writer_printf(&w, "%s%s", w.len ? " or " : "", command_types[*kind].name);
    }
    return error_set(err, "command \"%.100s\" is not %s", name, writer_finish(&w));
}

static bool read_command(const json_t *object, struct command *out, struct bus_identity *from,
                         struct error *err)
{
    const char *name = field_required(object, "command", err);
    const char *ip = name ? field_required(object, "ip", err) : NULL;
    const char *range = json_string_value(json_object_get(object, "range"));

    if (!ip || !span_parse(range ? range : ip, &out->target.range, err) ||
        !field_flag(object, "repeat", &out->is_repeat, err) || !read_kind(name, &out->kind, err))
        return false;
    return (!(command_types[out->kind].takes & TAKES_DESTINATION) ||
            field_required(object, "destination", err)) &&
           field_text(object, "destination", out->destination, sizeof out->destination, err) &&
           field_text(object, "reason", out->reason, sizeof out->reason, err) &&
           field_text(object, "by", out->by, sizeof out->by, err) &&
           field_rank(object, out->login, &out->level, err) &&
           read_question(object, &out->question, err) && read_sender(object, from, err);
}

bool bus_read_command(const char *text, size_t len, struct command *out, struct bus_identity *from,
                      struct error *err)
{
    json_auto_t *object = parse_entry(text, len, err);

    *out = (struct command){ .target.has_range = true, .relayed = true };
    *from = (struct bus_identity){ 0 };
    return object && read_command(object, out, from, err);
}

static const char *const notice_kinds[NOTICE_KINDS] = { "here", "gone", "question", "answer" };

static void write_answer(struct writer *w, const struct notice *notice)
{
    const struct sighting *seen = &notice->sighting;

    json_write_count(w, "count", seen->count);
    field_write_names(w, &seen->names);
    field_write_text(w, "failure", notice->failure);
    if (seen->spared == 0)
        return;
    json_write_count(w, "spared", seen->spared);
    json_write_text(w, "level", level_name(seen->level));
    json_write_text(w, "name", seen->name);
    json_write_text(w, "route", seen->route);
    json_write_flag(w, "vetoes", seen->vetoes);
}

void bus_write_notice(struct writer *w, const struct notice *notice,
                      const struct bus_identity *from)
{
    open_message(w, from);
    json_write_text(w, "notice", notice_kinds[notice->kind]);
    if (notice->question)
        json_write_count(w, "question", notice->question);
    if (notice->kind == NOTICE_QUESTION) {
        json_write_text(w, "ip", span_text(&notice->target.range).text);
        json_write_text(w, "level", level_name(notice->level));
    } else if (notice->kind == NOTICE_ANSWER) {
        write_answer(w, notice);
    }
    json_write_end(w);
}

static bool read_answer(const json_t *object, struct notice *out, struct error *err)
{
    struct sighting *seen = &out->sighting;
    int64_t count = 0;
    int64_t spared = 0;
    bool ok = field_number(object, "count", 0, INT32_MAX, &count, err) &&
              field_number(object, "spared", 0, INT32_MAX, &spared, err) &&
              field_names(object, &seen->names, err) &&
              field_text(object, "failure", out->failure, sizeof out->failure, err);

    seen->count = (size_t)count;
    seen->spared = (size_t)spared;
    return ok &&
           (spared == 0 || (field_level(object, "level", &seen->level, err) &&
                            field_text(object, "name", seen->name, sizeof seen->name, err) &&
                            field_text(object, "route", seen->route, sizeof seen->route, err) &&
                            field_flag(object, "vetoes", &seen->vetoes, err)));
}

bool bus_read_notice(const char *text, size_t len, struct notice *out, struct error *err)
{
    json_auto_t *object = parse_entry(text, len, err);
    const char *kind = object ? field_required(object, "notice", err) : NULL;
    struct bus_identity from = { 0 };
    const char *ip;
    size_t index;

    if (!kind || !parse_choice(kind, notice_kinds, NOTICE_KINDS, &index, err) ||
        !field_required(object, "run", err) || !read_sender(object, &from, err))
        return false;
    *out = (struct notice){ (enum notice_kind)index, from.run };
    if (!read_question(object, &out->question, err))
        return false;
    if (out->kind != NOTICE_QUESTION)
        return out->kind != NOTICE_ANSWER || read_answer(object, out, err);
    ip = field_required(object, "ip", err);
    out->target.has_range = true;
    return ip && span_parse(ip, &out->target.range, err) &&
           field_level(object, "level", &out->level, err);
}

void bus_write_client_token(struct writer *w, const struct addr *client)
{
    struct addr_text text = addr_text(client);

    for (const char *c = text.text; *c; c++)
        writer_u8(w, isalnum((uint8_t)*c) ? (uint8_t)*c : '_');
}

void bus_write_input(struct writer *w, const struct player_input *input, const char *instance)
{
    json_write_begin(w);
    json_write_text(w, "instance", instance);
    json_write_addr(w, "server", &input->server);
    json_write_addr(w, "client", &input->client);
    json_write_int(w, "acked", input->acked);
    json_write_int(w, "tick", input->tick);
    json_write_array(w, "input");
    for (size_t i = 0; i < MIN(input->count, INPUT_VALUES_MAX); i++)
        json_write_int(w, NULL, input->values[i]);
    json_write_array_end(w);
    json_write_end(w);
}

json_t *bus_read_input(const char *text, size_t len, struct addr *client, struct error *err)
{
    json_t *object = fields_parse(text, len, NULL, err);

    if (object && read_client(object, client, err) &&
        (json_is_array(json_object_get(object, "input")) ||
         error_set(err, "\"input\" is missing or not an array")))
        return object;
    json_decref(object);
    return NULL;
}
