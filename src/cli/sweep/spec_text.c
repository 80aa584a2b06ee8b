#include "cli/sweep/spec_text.h"

#include "base/file.h"
#include "base/memory.h"
#include "base/writer.h"
#include "netem/spec.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

char *text_printf(const char *format, ...)
{
    va_list args;
    size_t size;
    char *text;

    va_start(args, format);
    size = (size_t)vsnprintf(NULL, 0, format, args) + 1;
    va_end(args);
    text = memory_alloc_or_exit(size);
    va_start(args, format);
    vsnprintf(text, size, format, args);
    va_end(args);
    return text;
}

static char *read_trace(void *arg, const char *path, size_t max_len, size_t *len, struct error *err)
{
    (void)arg;
    return file_read(path, max_len, len, err);
}

static const struct link_spec_files files = { read_trace };

char *spec_text_new(const char *typed)
{
    struct link_spec *spec;
    struct error unused;
    bool valid = link_spec_parse(typed, &files, &spec, &unused);
    /* A spec may lack the key that is varied, and so be invalid or void for now. */
    char *text =
        text_printf("%s", spec || (valid && !strchr(typed, '=')) ? link_spec_text(spec) : typed);

    link_spec_unref(spec);
    return text;
}

static bool part_sets(const char *part, const char *key)
{
    part += strspn(part, " \t");
    return strcspn(part, "= \t,") == strlen(key) && strncasecmp(part, key, strlen(key)) == 0;
}

static const char *next_part(const char *part)
{
    part += strcspn(part, ",");
    return part + (*part != 0);
}

void spec_text_set(char **spec, const char *key, const char *value)
{
    size_t size = strlen(*spec) + strlen(key) + (value ? strlen(value) : 0) + sizeof ",=";
    char *text = memory_alloc_or_exit(size);
    struct writer w = writer_of(text, size);

    for (const char *part = *spec; *part; part = next_part(part)) {
        if (!part_sets(part, key)) {
            writer_text(&w, w.len ? "," : "");
            writer_bytes(&w, part, strcspn(part, ","));
        }
    }
    if (value)
        writer_printf(&w, "%s%s=%s", w.len ? "," : "", key, value);
    writer_finish(&w);
    free(*spec);
    *spec = text;
}

bool spec_text_has(const char *spec, const char *key)
{
    for (const char *part = spec; *part; part = next_part(part))
        if (part_sets(part, key))
            return true;
    return false;
}

bool spec_text_check(const char *spec, struct error *err)
{
    struct link_spec *parsed;
    bool ok = link_spec_parse(spec, &files, &parsed, err);

    link_spec_unref(parsed);
    return ok;
}
