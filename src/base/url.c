#include "base/url.h"

#include "base/text.h"

#include <event2/http.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

enum { HTTP_PORT = 80, HTTPS_PORT = 443 };

static bool take_apart(const struct evhttp_uri *uri, struct url *out, struct error *err)
{
    const char *scheme = uri ? evhttp_uri_get_scheme(uri) : NULL;
    const char *host = uri ? evhttp_uri_get_host(uri) : NULL;
    const char *path;
    const char *query;
    char server[URL_MAX + sizeof ":-2147483648"];
    int port;

    out->secure = scheme && strcasecmp(scheme, "https") == 0;
    if (!scheme || !host || !host[0] || (!out->secure && strcasecmp(scheme, "http") != 0))
        return error_set(err, "\"%s\" is not a URL such as https://example.org/path", out->text);
    if (evhttp_uri_get_userinfo(uri))
        return error_set(err, "a user name or password in the URL is not supported");
    port = evhttp_uri_get_port(uri);
    snprintf(server, sizeof server, "%s:%d", host,
             port >= 0     ? port
             : out->secure ? HTTPS_PORT
                           : HTTP_PORT);
    text_copy(out->authority, sizeof out->authority, port >= 0 ? server : host);
    path = evhttp_uri_get_path(uri);
    query = evhttp_uri_get_query(uri);
    snprintf(out->target, sizeof out->target, "%s%s%s", path && path[0] ? path : "/",
             query ? "?" : "", query ? query : "");
    return endpoint_parse(server, &out->server, err);
}

bool url_parse(const char *text, struct url *out, struct error *err)
{
    struct evhttp_uri *uri;
    bool ok;

    *out = (struct url){ 0 };
    if (!text_copy(out->text, sizeof out->text, text))
        return error_set(err, "the URL is longer than the limit of %d bytes", URL_MAX);
    uri = evhttp_uri_parse(text);
    ok = take_apart(uri, out, err);
    if (uri)
        evhttp_uri_free(uri);
    return ok;
}
