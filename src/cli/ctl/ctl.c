#include "cli/ctl/ctl.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void add_escaped(struct ctl *ctl, const char *text)
{
    char *escaped = http_client_escape(text);

    if (escaped)
        writer_text(&ctl->path_writer, escaped);
    else
        ctl->path_writer.full = true;
    free(escaped);
}

void ctl_path(struct ctl *ctl, const char *pattern, const char *name)
{
    ctl->path_writer = writer_of(ctl->path, sizeof ctl->path - 1);
    writer_bytes(&ctl->path_writer, pattern, strcspn(pattern, "{"));
    if (name) {
        add_escaped(ctl, name);
        writer_text(&ctl->path_writer, strchr(pattern, '}') + 1);
    }
}

void ctl_query(struct ctl *ctl, const char *name, const char *value)
{
    struct writer *w = &ctl->path_writer;

    if (!value)
        return;
    writer_printf(w, "%c%s=", memchr(w->data, '?', w->len) ? '&' : '?', name);
    add_escaped(ctl, value);
}

const char *ctl_target(struct ctl *ctl)
{
    if (ctl->path_writer.full) {
        ctl_misused(ctl, "the arguments are longer than the limit of %zu bytes", sizeof ctl->path);
        return NULL;
    }
    ctl->path[ctl->path_writer.len] = '\0';
    return ctl->path;
}

static bool exchange(struct ctl *ctl, const char *method, const json_t *body)
{
    const char *target = ctl_target(ctl);

    http_answer_fini(&ctl->answer);
    ctl->answer = (struct http_answer){ 0 };
    return target && http_client_call(&ctl->client, method, target, body, &ctl->answer, &ctl->err);
}

bool ctl_call(struct ctl *ctl, const char *method)
{
    return exchange(ctl, method, NULL);
}

bool ctl_send(struct ctl *ctl, const char *method, json_t *body)
{
    bool ok = body ? exchange(ctl, method, body) : error_no_memory(&ctl->err);

    json_decref(body);
    return ok;
}

bool ctl_misused(struct ctl *ctl, const char *format, ...)
{
    char text[sizeof ctl->err.text];
    va_list args;

    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    ctl->misused = true;
    return error_set(&ctl->err, "%s", text);
}

bool ctl_is_id(const char *text)
{
    return *text && text[strspn(text, "0123456789")] == '\0';
}
