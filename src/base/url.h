/* An http or https URL, taken apart. */
#pragma once

#include "base/addr.h"

enum { URL_MAX = 255 };

struct url {
    char text[URL_MAX + 1]; /* As it was given. */
    bool secure;
    struct endpoint server;
    char authority[URL_MAX + 1]; /* For the Host header. */
    char target[URL_MAX + 1];    /* The path and the query. */
};

/* Not for workers, since it calls libevent. */
bool url_parse(const char *text, struct url *out, struct error *err);
