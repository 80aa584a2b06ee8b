/* An HTTP POST that a protocol has the control thread make, and what came of it. */
#pragma once

#include "base/lengths.h"
#include "base/url.h"

#include <jansson.h>

enum { POST_HEADERS_MAX = 8, POST_HEADER_VALUE_MAX = 128 };

struct post_header {
    const char *name; /* A string constant. NULL ends the list. */
    char value[POST_HEADER_VALUE_MAX + 1];
};

/* One block from malloc(), with the body at its end. */
struct post {
    struct url url;
    struct ip source; /* Picks the family too; 0.0.0.0 and :: leave the rest to the kernel. */
    struct post_header headers[POST_HEADERS_MAX + 1];
    /*
     * A string constant makes it a farewell: that is sent even if the route or midlane stops, and
     * has no result but this warning if it fails.
     */
    const char *complaint;
    char route[ROUTE_NAME_MAX + 1];
    size_t body_len;
    char body[];
};

struct post_result {
    int status;          /* 0 without an answer... */
    const char *failure; /* ...and this then says why. */
    const json_t *json;  /* The body, if it is JSON. A worker may only read it. */
};
