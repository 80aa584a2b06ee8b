/* One object for each message, for programs. Written directly, as workers allocate nothing. */
#include "inspect/render.h"

#include "base/text.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

static void write_origin(struct rendering *rendering)
{
    const struct inspected *datagram = rendering->datagram;
    struct writer *w = &rendering->w;

    writer_printf(w, "{\"time\":%" PRIu64 ".%06" PRIu64, datagram->unix_ns / NS_PER_S,
                  datagram->unix_ns % NS_PER_S / NS_PER_US);
    writer_printf(w, ",\"client\":\"%s\",\"server\":\"%s\",\"direction\":\"%s\"",
                  addr_text(&datagram->client).text, addr_text(&datagram->server).text,
                  render_direction(datagram->direction));
    if (datagram->route) {
        writer_text(w, ",\"route\":");
        text_quote_json(w, datagram->route, strlen(datagram->route));
    }
    if (datagram->session_id)
        writer_printf(w, ",\"session\":%" PRIu64, datagram->session_id);
}

static void write_field(struct rendering *rendering, const struct shown_message *message,
                        const struct shown_field *field)
{
    struct writer *w = &rendering->w;

    writer_printf(w, "\"%s\":", field->name);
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

        writer_text(&rendering->w, is_change && !in_changes ? ",\"changed\":{" : ",");
        in_changes = is_change;
        write_field(rendering, message, field);
    }
    if (in_changes)
        writer_u8(&rendering->w, '}');
}

static void write_fate(struct rendering *rendering)
{
    const struct fate *fate = &rendering->datagram->fate;
    struct writer *w = &rendering->w;
    const char *words[FATE_WORDS_MAX];
    size_t count = render_fate(fate, words);

    for (size_t i = 0; i < count; i++)
        writer_printf(w, "%s\"%s\"%s", i ? "," : ",\"fate\":[", words[i], i + 1 < count ? "" : "]");
    if (fate->drop != DROP_NONE)
        writer_printf(w, ",\"drop\":\"%s\"", drop_name(fate->drop));
    if (fate->delay_ns)
        writer_printf(w, ",\"delay_ms\":%.3f", (double)fate->delay_ns / NS_PER_MS);
}

void render_json(struct rendering *rendering, const struct shown_message *message)
{
    struct writer *w = &rendering->w;

    write_origin(rendering);
    writer_text(w, ",\"message\":\"");
    for (const char *c = message->name; *c; c++)
        writer_u8(w, (uint8_t)tolower((unsigned char)*c));
    writer_u8(w, '"');
    if (message->vital)
        writer_printf(w, ",\"sequence\":%u,\"resent\":%s", message->sequence,
                      message->resent ? "true" : "false");
    writer_printf(w, ",\"repeat\":%s,\"bytes\":%zu", message->repeat ? "true" : "false",
                  message->size);
    write_fields(rendering, message);
    if (rendering->settings->raw) {
        writer_text(w, ",\"hex\":\"");
        render_body(rendering, message);
        writer_u8(w, '"');
    }
    write_fate(rendering);
    writer_u8(w, '}');
}
