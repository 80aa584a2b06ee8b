/* One object for each message, for programs. Written directly, as workers allocate nothing. */
#include "inspect/render.h"

#include "base/json_writer.h"
#include "base/text.h"

#include <ctype.h>
#include <inttypes.h>

static void write_origin(struct rendering *rendering)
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
}

static void write_field(struct rendering *rendering, const struct shown_message *message,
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
static void write_fields(struct rendering *rendering, const struct shown_message *message)
{
    bool in_changes = false;

    for (size_t i = 0; i < message->field_count; i++) {
        const struct shown_field *field = &message->fields[i];
        bool is_change = field->type == SHOWN_CHANGE;

        if (is_change && !in_changes)
            json_write_object(&rendering->w, "changed");
        in_changes = is_change;
        write_field(rendering, message, field);
    }
    if (in_changes)
        json_write_end(&rendering->w);
}

static void write_fate(struct rendering *rendering)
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
    write_origin(rendering);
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
    write_fields(rendering, message);
    if (rendering->settings->raw) {
        json_write_key(w, "hex");
        writer_u8(w, '"');
        render_body(rendering, message);
        writer_u8(w, '"');
    }
    write_fate(rendering);
    json_write_end(w);
}
