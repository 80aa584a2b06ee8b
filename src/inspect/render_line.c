/* One line for each packet, for people. */
#include "inspect/render.h"

#include "base/clock.h"
#include "base/text.h"

#include <inttypes.h>
#include <string.h>

#define PLAIN "\033[0m"
#define BOLD "\033[1m"
#define DIM "\033[2m"
#define RED "\033[31m"
#define GREEN "\033[32m"
#define YELLOW "\033[33m"
#define MAGENTA "\033[35m"
#define CYAN "\033[36m"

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
    writer_printf(&rendering->w, " %s ", addr_text(&datagram->client).text);
    write_painted(rendering, datagram->direction == UP ? CYAN : MAGENTA,
                  render_direction(datagram->direction));
    if (*heading) {
        writer_u8(&rendering->w, ' ');
        write_painted(rendering, DIM, heading);
    }
}

static void write_field(struct rendering *rendering, const struct shown_message *message,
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
        write_field(rendering, message, &message->fields[i]);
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
