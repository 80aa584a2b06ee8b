/* A parsed link spec, such as "delay=50ms,loss=2%". Immutable, so threads may share it. */
#pragma once

#include "base/common.h"
#include "base/error.h"
#include "netem/params.h"

enum { LINK_SPEC_MAX_LEN = 4096 };

struct link_spec;
struct value_kind;

/* How a spec gets at trace=FILE. Like file_read(), `read` returns text for the caller to free. */
struct link_spec_files {
    char *(*read)(void *arg, const char *path, size_t max_len, size_t *len, struct error *err);
    void *arg;
};

/*
 * *out is NULL for a spec that asks for nothing ("" or "off"): everywhere, NULL is the clean link.
 * Without `files`, a spec that names a file is refused. Any part between commas may be in tc's
 * words.
 */
bool link_spec_parse(const char *text, const struct link_spec_files *files, struct link_spec **out,
                     struct error *err);
/* Looks a key up in any letter case. *kind is NULL unless its value is one number. */
bool link_spec_find_key(const char *typed, const char **name, const struct value_kind **kind,
                        struct error *err);
/* All of these accept NULL. */
struct link_spec *link_spec_ref(struct link_spec *spec);
void link_spec_unref(struct link_spec *spec);
/* Parses back to the same spec; "" for NULL. Lives as long as the spec. */
const char *link_spec_text(const struct link_spec *spec);
/* What its author may have misread, such as that "loss=0.5" is 50 %; or NULL. */
const char *link_spec_warning(const struct link_spec *spec);
bool link_spec_equal(const struct link_spec *a, const struct link_spec *b);
const struct link_params *link_spec_params(const struct link_spec *spec);
