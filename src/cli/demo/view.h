/* What the demo shows: a live panel on a terminal, and plain lines anywhere else. */
#pragma once

#include "base/writer.h"
#include "cli/demo/traffic.h"
#include "netem/spec.h"

/* The least that the live panel needs. */
enum { DEMO_COLUMNS = 74, DEMO_ROWS = 23 };

struct demo_style {
    bool color;
    bool unicode;
};

struct demo_scene {
    struct addr listen;
    struct addr server;
    uint64_t seed;
    uint64_t elapsed_ns;
    struct link_spec *netem[DIRECTIONS];
    bool link_changed; /* The measures then count from the last change. */
    struct demo_measure measures[DIRECTIONS];
    struct demo_ping pings[DEMO_PLAYERS][DEMO_PINGS_SHOWN];
};

/* Replaces the panel, and leaves the cursor at its top unless it is the last. */
void demo_view_panel(struct writer *w, const struct demo_scene *scene, struct demo_style style,
                     bool last);

/* The plain parts, in the order in which they come. */
void demo_view_intro(struct writer *w, const struct demo_scene *scene);
void demo_view_link(struct writer *w, const struct demo_scene *scene);
void demo_view_line(struct writer *w, const struct demo_scene *scene);
void demo_view_summary(struct writer *w, const struct demo_scene *scene);
