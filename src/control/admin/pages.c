/* Serves the dashboard's files, which hold no data and so need no token. */
#include "control/admin/api.h"

#if __has_include("control/dashboard/files.h")
#include "control/dashboard/files.h"
#else
struct dashboard_file {
    const char *content_type;
    const void *data;
    size_t len;
};

static const struct dashboard_file *dashboard_file_find(const char *path)
{
    (void)path;
    return NULL;
}
#endif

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
