/* The last word on one kind, range and route, as the state folder and the bus keep it. */
#pragma once

#include "base/writer.h"
#include "moderation/sanction.h"

#include <jansson.h>

#define KEEP_FOREVER INT64_MAX

/* Enough for any version's JSON, with every character escaped. */
enum { SANCTION_VERSION_JSON_MAX = 6144 };

struct sanction_version {
    struct sanction sanction;
    bool lifted;
    bool exported;      /* Kept by a ban file, and so neither in the journal nor shared. */
    int64_t changed_ms; /* Unix time, and always later than that of the version it replaced. */
    /* Until when an older version could still be in force somewhere, so that this one must stay. */
    int64_t keep_until_ms;
};

/* Positive if a replaces b, and negative if b replaces a. Every instance agrees. */
int sanction_version_order(const struct sanction_version *a, const struct sanction_version *b);

/* Writes the members, without the braces around them. */
void sanction_version_write(struct writer *w, const struct sanction_version *version);
bool sanction_version_read(const json_t *object, struct sanction_version *out, struct error *err);
