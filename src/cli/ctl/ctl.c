#include "cli/ctl/ctl.h"

#include <stdlib.h>
#include <string.h>

static void add_escaped(struct ctl *ctl, const char *text)
{
    char *escaped = http_client_escape(text);

    writer_text(&ctl->path_writer, escaped);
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

bool ctl_call(struct ctl *ctl, const char *method, json_t *body)
{
    const char *target = ctl_target(ctl);
    bool ok;

    http_answer_fini(&ctl->answer);
    ok = target && http_client_call(&ctl->client, method, target, body, &ctl->answer, &ctl->err);
    json_decref(body);
    return ok;
}

bool ctl_get(struct ctl *ctl, const char *pattern, const char *name)
{
    ctl_path(ctl, pattern, name);
    return ctl_call(ctl, "GET", NULL);
}

bool ctl_is_id(const char *text)
{
    return *text && text[strspn(text, "0123456789")] == '\0';
}
