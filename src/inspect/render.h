/* The two ways in which a message is written out. Neither writes a newline. */
#pragma once

#include "base/writer.h"
#include "inspect/inspector.h"

struct rendering {
    struct writer w;
    const struct inspector_settings *settings;
    const struct inspected *datagram;
    bool withheld; /* Of the message in hand. */
};

/* One line for each packet, for people. */
void render_line_start(struct rendering *rendering, const char *heading);
void render_line_message(struct rendering *rendering, const struct shown_message *message);
void render_line_end(struct rendering *rendering);

/* One object for each message, for programs. Written directly, as workers allocate nothing. */
void render_json(struct rendering *rendering, const struct shown_message *message);
