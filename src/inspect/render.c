#include "inspect/render.h"

#include "base/clock.h"
#include "base/json_writer.h"
#include "base/text.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define HIDDEN "<hidden>"
#define PLAIN "\033[0m"
#define BOLD "\033[1m"
#define DIM "\033[2m"
#define RED "\033[31m"
#define GREEN "\033[32m"
#define YELLOW "\033[33m"
#define MAGENTA "\033[35m"
#define CYAN "\033[36m"

enum { PUBLIC_TEXT_MAX = 1024, FATE_WORDS_MAX = 8 };

/* As rules spell it. */
static const char *render_direction(enum direction direction)
{
    return direction == UP ? "client->server" : "server->client";
}

/* What happened to it, such as "lost" or "delayed". Returns how many words there are. */
static size_t render_fate(const struct fate *fate, const char *words[FATE_WORDS_MAX])
{
    const struct {
        bool holds;
        const char *word;
    } all[FATE_WORDS_MAX] = {
        { fate->made, "injected" },
        { fate->rewritten, "rewritten" },
        { fate->drop == DROP_LINK_LOSS, "lost" },
        { fate->drop != DROP_LINK_LOSS && fate->drop != DROP_NONE, "dropped" },
        { fate->duplicated, "duplicated" },
        { fate->corrupted, "corrupted" },
        { fate->reordered, "reordered" },
        { fate->delay_ns > 0, "delayed" },
    };
    size_t count = 0;

    for (size_t i = 0; i < ARRAY_LEN(all); i++)
        if (all[i].holds)
            words[count++] = all[i].word;
    return count;
}

/* Without its secret, unless secrets are wanted. `quote` is a function of text.h. */
static void render_text(struct rendering *rendering, const struct shown_field *field,
                        void (*quote)(struct writer *w, const char *text, size_t len))
{
    char text[PUBLIC_TEXT_MAX + sizeof HIDDEN];
    struct writer w = writer_of(text, sizeof text);

    if (rendering->settings->secrets || field->public_len >= field->len) {
        quote(&rendering->w, (const char *)field->bytes, field->len);
        return;
    }
    writer_bytes(&w, field->bytes, MIN(field->public_len, PUBLIC_TEXT_MAX));
    writer_text(&w, HIDDEN);
    quote(&rendering->w, text, w.len);
}

static void render_body(struct rendering *rendering, const struct shown_message *message)
{
    if (message->body_is_secret && !rendering->settings->secrets)
        writer_text(&rendering->w, HIDDEN);
    else
        writer_hex(&rendering->w, message->body, message->body_len);
}

static void render_numbers(struct rendering *rendering, const struct shown_message *message)
{
    for (size_t i = 0; i < message->number_count; i++)
        writer_printf(&rendering->w, "%s%" PRId32, i ? "," : "", message->numbers[i]);
}

static void render_hundredths(struct rendering *rendering, int64_t value)
{
    writer_printf(&rendering->w, "%s%lld.%02lld", value < 0 ? "-" : "", llabs(value) / 100,
                  llabs(value) % 100);
}

static void paint(struct rendering *rendering, const char *color)
{
    if (rendering->settings->color)
        writer_text(&rendering->w, color);
}

static void write_painted(struct rendering *rendering, const char *color, const char *text)
{
    paint(rendering, color);
    writer_text(&rendering->w, text);
    paint(rendering, PLAIN);
}

void render_line_start(struct rendering *rendering, const char *heading)
{
    const struct inspected *datagram = rendering->datagram;
    struct time_text time = time_text((int64_t)(datagram->unix_ns / NS_PER_MS));
    char *clock = strchr(time.text, 'T') + 1;

    clock[strcspn(clock, "Z")] = 0;
    write_painted(rendering, DIM, clock);
    if (datagram->fate.number)
        writer_printf(&rendering->w, " #%" PRIu64, datagram->fate.number);
    writer_printf(&rendering->w, " %s ", addr_text(&datagram->client).text);
    write_painted(rendering, datagram->direction == UP ? CYAN : MAGENTA,
                  render_direction(datagram->direction));
    if (*heading) {
        writer_u8(&rendering->w, ' ');
        write_painted(rendering, DIM, heading);
    }
}

static void write_line_field(struct rendering *rendering, const struct shown_message *message,
                             const struct shown_field *field)
{
    struct writer *w = &rendering->w;

    switch (field->type) {
    case SHOWN_NUMBER:
        writer_printf(w, " %s=%" PRId64, field->name, field->number);
        break;
    case SHOWN_HEX32:
        writer_printf(w, " %s=%08" PRIx32, field->name, (uint32_t)field->number);
        break;
    case SHOWN_BYTES:
        writer_printf(w, " %s=", field->name);
        writer_hex(w, field->bytes, field->len);
        break;
    case SHOWN_TEXT:
        writer_printf(w, " %s=", field->name);
        paint(rendering, GREEN);
        render_text(rendering, field, text_quote);
        paint(rendering, PLAIN);
        break;
    case SHOWN_NUMBERS:
        writer_printf(w, " %s=", field->name);
        render_numbers(rendering, message);
        break;
    case SHOWN_COUNT:
        if (message->field_count == 1 && !message->remark)
            writer_printf(w, " %zu %s", message->number_count, field->name);
        break;
    case SHOWN_CHANGE:
        writer_printf(w, " %s ", field->name);
        render_hundredths(rendering, field->before);
        writer_text(w, "->");
        render_hundredths(rendering, field->number);
        break;
    }
}

void render_line_message(struct rendering *rendering, const struct shown_message *message)
{
    struct writer *w = &rendering->w;

    if (message->label)
        writer_printf(w, " %s%s", message->label, *message->label ? " " : "");
    else
        writer_text(w, " [");
    if (message->vital)
        writer_printf(w, "v%u ", message->sequence);
    write_painted(rendering, BOLD, message->name);
    for (size_t i = 0; i < message->field_count; i++)
        write_line_field(rendering, message, &message->fields[i]);
    if (message->remark)
        writer_printf(w, " %s", message->remark);
    if (message->shows_size)
        writer_printf(w, " <%zu bytes>", message->size);
    if (rendering->settings->raw && message->body_len > 0) {
        writer_text(w, " hex=");
        render_body(rendering, message);
    }
    if (message->resent || message->repeat)
        write_painted(rendering, YELLOW, message->resent ? " resent" : " repeat");
    if (rendering->withheld)
        write_painted(rendering, RED, " withheld");
    if (!message->label)
        writer_u8(w, ']');
}

void render_line_end(struct rendering *rendering)
{
    const struct fate *fate = &rendering->datagram->fate;
    struct writer *w = &rendering->w;
    const char *words[FATE_WORDS_MAX];
    size_t count = render_fate(fate, words);

    if (count == 0)
        return;
    paint(rendering, fate->drop == DROP_NONE ? YELLOW : RED);
    for (size_t i = 0; i < count; i++) {
        writer_printf(w, "%s%s", i ? ", " : " (", words[i]);
        if (strcmp(words[i], "dropped") == 0)
            writer_printf(w, ": %s", drop_name(fate->drop));
        if (strcmp(words[i], "delayed") == 0)
            writer_printf(w, " %.1f ms", (double)fate->delay_ns / NS_PER_MS);
    }
    writer_u8(w, ')');
    paint(rendering, PLAIN);
}

static void write_json_origin(struct rendering *rendering)
{
    const struct inspected *datagram = rendering->datagram;
    struct writer *w = &rendering->w;

    json_write_fixed(w, "time", datagram->unix_ns / NS_PER_US, 6);
    json_write_addr(w, "client", &datagram->client);
    json_write_addr(w, "server", &datagram->server);
    json_write_text(w, "direction", render_direction(datagram->direction));
    if (datagram->route)
        json_write_text(w, "route", datagram->route);
    if (datagram->session_id)
        json_write_count(w, "session", datagram->session_id);
    if (datagram->fate.number)
        json_write_count(w, "number", datagram->fate.number);
}

static void write_json_field(struct rendering *rendering, const struct shown_message *message,
                             const struct shown_field *field)
{
    struct writer *w = &rendering->w;

    json_write_key(w, field->name);
    switch (field->type) {
    case SHOWN_NUMBER:
        writer_printf(w, "%" PRId64, field->number);
        break;
    case SHOWN_HEX32:
        writer_printf(w, "\"%08" PRIx32 "\"", (uint32_t)field->number);
        break;
    case SHOWN_BYTES:
        writer_u8(w, '"');
        writer_hex(w, field->bytes, field->len);
        writer_u8(w, '"');
        break;
    case SHOWN_TEXT:
        render_text(rendering, field, text_quote_json);
        break;
    case SHOWN_NUMBERS:
    case SHOWN_COUNT:
        writer_u8(w, '[');
        render_numbers(rendering, message);
        writer_u8(w, ']');
        break;
    case SHOWN_CHANGE:
        writer_u8(w, '[');
        render_hundredths(rendering, field->before);
        writer_u8(w, ',');
        render_hundredths(rendering, field->number);
        writer_u8(w, ']');
        break;
    }
}

/* Changes come last, and share one object. */
static void write_json_fields(struct rendering *rendering, const struct shown_message *message)
{
    bool in_changes = false;

    for (size_t i = 0; i < message->field_count; i++) {
        const struct shown_field *field = &message->fields[i];
        bool is_change = field->type == SHOWN_CHANGE;

        if (is_change && !in_changes)
            json_write_object(&rendering->w, "changed");
        in_changes = is_change;
        write_json_field(rendering, message, field);
    }
    if (in_changes)
        json_write_end(&rendering->w);
}

static void write_json_fate(struct rendering *rendering)
{
    const struct fate *fate = &rendering->datagram->fate;
    struct writer *w = &rendering->w;
    const char *words[FATE_WORDS_MAX];
    size_t count = render_fate(fate, words);

    if (count) {
        json_write_array(w, "fate");
        for (size_t i = 0; i < count; i++)
            json_write_text(w, NULL, words[i]);
        json_write_array_end(w);
    }
    if (fate->drop != DROP_NONE)
        json_write_text(w, "drop", drop_name(fate->drop));
    if (fate->delay_ns) {
        json_write_key(w, "delay_ms");
        writer_printf(w, "%.3f", (double)fate->delay_ns / NS_PER_MS);
    }
}

void render_json(struct rendering *rendering, const struct shown_message *message)
{
    struct writer *w = &rendering->w;

    json_write_begin(w);
    write_json_origin(rendering);
    json_write_key(w, "message");
    writer_u8(w, '"');
    for (const char *c = message->name; *c; c++)
        writer_u8(w, (uint8_t)tolower((unsigned char)*c));
    writer_u8(w, '"');
    if (message->vital) {
        json_write_count(w, "sequence", message->sequence);
        json_write_flag(w, "resent", message->resent);
    }
    json_write_flag(w, "repeat", message->repeat);
    json_write_count(w, "bytes", message->size);
    write_json_fields(rendering, message);
    if (rendering->settings->raw) {
        json_write_key(w, "hex");
        writer_u8(w, '"');
        render_body(rendering, message);
        writer_u8(w, '"');
    }
    write_json_fate(rendering);
    if (rendering->withheld)
        json_write_flag(w, "withheld", true);
    json_write_end(w);
}
