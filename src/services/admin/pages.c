#include "services/admin/pages.h"

#include "services/dashboard/files.h"

#include <stdio.h>

/* Should a player's text ever become markup, it can still run nothing and load nothing. */
static const char policy[] = "default-src 'none'; script-src 'self'; style-src 'self'; "
                             "img-src 'self'; connect-src 'self'; base-uri 'none'; "
                             "form-action 'none'; frame-ancestors 'none'";

void admin_dashboard(struct http_call *call, void *arg)
{
    const char *name = http_param(call, 0);
    const struct dashboard_file *file;
    char path[128];

    (void)arg;
    snprintf(path, sizeof path, "/%s", name ? name : "index.html");
    file = dashboard_file_find(path);
    if (!file) {
        http_fail(call, 404, "there is nothing at \"%.80s\"", path);
        return;
    }
    http_set_header(call, "Content-Security-Policy", policy);
    http_set_header(call, "Referrer-Policy", "no-referrer");
    http_reply_bytes(call, 200, file->content_type, file->data, file->len);
}
