#include "services/dashboard/files.h"

#include <string.h>

/* Should a player's text ever become markup, it can still run nothing and load nothing. */
static const char policy[] = "default-src 'none'; script-src 'self'; style-src 'self'; "
                             "img-src 'self'; connect-src 'self'; base-uri 'none'; "
                             "form-action 'none'; frame-ancestors 'none'";

void dashboard_serve(struct http_call *call, void *arg)
{
    const char *name = http_param(call) ? http_param(call) : "index.html";

    (void)arg;
    for (const struct dashboard_file *file = dashboard_files; file->path; file++) {
        if (strcmp(file->path + 1, name) != 0)
            continue;
        http_set_header(call, "Content-Security-Policy", policy);
        http_set_header(call, "Referrer-Policy", "no-referrer");
        http_reply_bytes(call, 200, file->content_type, file->data, file->len);
        return;
    }
    http_fail(call, 404, "there is nothing at \"/%.79s\"", name);
}
