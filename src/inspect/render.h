/* The two ways in which a message is written out. Neither writes a newline. */
#pragma once

#include "base/writer.h"
#include "inspect/inspector.h"

#define HIDDEN "<hidden>"

struct rendering {
    struct writer w;
    const struct inspector_settings *settings;
    const struct inspected *datagram;
};

void render_line_start(struct rendering *rendering, const char *heading);
void render_line_message(struct rendering *rendering, const struct shown_message *message);
void render_line_end(struct rendering *rendering);

void render_json(struct rendering *rendering, const struct shown_message *message);

/* What both share. */

enum { FATE_WORDS_MAX = 8 };

/* "client->server" or "server->client", as rules spell them. */
const char *render_direction(enum direction direction);
/* What happened to it, such as "lost" or "delayed". Returns how many words there are. */
size_t render_fate(const struct fate *fate, const char *words[FATE_WORDS_MAX]);
/* A text field, without its secret unless secrets are wanted. `quote` is a function of text.h. */
void render_text(struct rendering *rendering, const struct shown_field *field,
                 void (*quote)(struct writer *w, const char *text, size_t len));
/* In hex, or HIDDEN. */
void render_body(struct rendering *rendering, const struct shown_message *message);
void render_numbers(struct rendering *rendering, const struct shown_message *message);
void render_hundredths(struct rendering *rendering, int64_t value);
