#include "inspect/render.h"

#include <inttypes.h>
#include <stdlib.h>

enum { PUBLIC_TEXT_MAX = 1024 };

const char *render_direction(enum direction direction)
{
    return direction == UP ? "client->server" : "server->client";
}

size_t render_fate(const struct fate *fate, const char *words[FATE_WORDS_MAX])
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

void render_text(struct rendering *rendering, const struct shown_field *field,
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

void render_body(struct rendering *rendering, const struct shown_message *message)
{
    if (message->body_is_secret && !rendering->settings->secrets)
        writer_text(&rendering->w, HIDDEN);
    else
        writer_hex(&rendering->w, message->body, message->body_len);
}

void render_numbers(struct rendering *rendering, const struct shown_message *message)
{
    for (size_t i = 0; i < message->number_count; i++)
        writer_printf(&rendering->w, "%s%" PRId32, i ? "," : "", message->numbers[i]);
}

void render_hundredths(struct rendering *rendering, int64_t value)
{
    writer_printf(&rendering->w, "%s%lld.%02lld", value < 0 ? "-" : "", llabs(value) / 100,
                  llabs(value) % 100);
}
