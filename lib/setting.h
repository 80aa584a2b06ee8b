/* The text of MIDLANE_PROXY. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { SETTING_MAX = 300 };

struct setting {
    enum { SETTING_DEFAULT, SETTING_OFF, SETTING_HOST } kind;
    char host[SETTING_MAX];
    uint16_t port;
};

/* Takes "", "off", "HOST:PORT" or "[HOST]:PORT", with any white space around it. */
bool midlane_setting_parse(const char *text, struct setting *setting);
