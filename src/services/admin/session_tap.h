/*
 * Follows one session's datagrams. The worker only copies each into a bounded queue; they are
 * decoded on the control thread, which is also where the callbacks run.
 */
#pragma once

#include "control/control.h"

struct session_tap;

struct session_tap_settings {
    const char *only; /* Lists of message names, or NULL. They must outlive the tap. */
    const char *hide;
    /* One JSON object and a newline, as --inspect-json prints it. Secrets are hidden. */
    void (*message)(void *arg, const char *json, size_t len);
    /* This many datagrams came faster than they could be decoded. */
    void (*skipped)(void *arg, uint64_t count);
    void *arg;
};

struct session_tap *session_tap_new(struct control *control, const struct session_info *session,
                                    const struct session_tap_settings *settings, struct error *err);
/* Not from inside a callback. */
void session_tap_free(struct session_tap *session_tap);
