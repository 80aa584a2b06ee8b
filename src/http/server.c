#include "http/server.h"

#include "base/file.h"
#include "base/json.h"
#include "base/text.h"
#include "http/listener.h"

#include <event2/keyvalq_struct.h>
#include <sodium.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/queue.h>

struct http_server {
    struct http_settings settings;
    struct http_listener *listener;
};

struct http_call {
    struct evhttp_request *request; /* Both NULL once the caller has gone. */
    struct http_connection *connection;
    struct event_base *base;
    struct addr peer;
    int variant;
    void *server_arg;
    char *param;
    struct evkeyvalq query;
    json_t *body;
    bool streams;
    bool overflowed;
    size_t max_backlog;
    void (*gone)(void *arg);
    void (*taken)(void *arg);
    void *arg;
};

static const char *method_name(const struct evhttp_request *request)
{
    static const struct {
        enum evhttp_cmd_type type;
        const char *name;
    } methods[] = {
        { EVHTTP_REQ_GET, "GET" },         { EVHTTP_REQ_HEAD, "GET" },
        { EVHTTP_REQ_POST, "POST" },       { EVHTTP_REQ_PUT, "PUT" },
        { EVHTTP_REQ_DELETE, "DELETE" },   { EVHTTP_REQ_PATCH, "PATCH" },
        { EVHTTP_REQ_OPTIONS, "OPTIONS" }, { EVHTTP_REQ_TRACE, "TRACE" },
    };

    for (size_t i = 0; i < ARRAY_LEN(methods); i++)
        if (methods[i].type == evhttp_request_get_command(request))
            return methods[i].name;
    return "that method";
}

static bool wants_no_body(const struct http_call *call)
{
    return evhttp_request_get_command(call->request) == EVHTTP_REQ_HEAD;
}

static void call_free(struct http_call *call)
{
    free(call->param);
    evhttp_clear_headers(&call->query);
    json_decref(call->body);
    free(call);
}

/* NULL for a segment that hides a NUL, which would pass for a shorter name. */
static char *decode_segment(const char *segment, size_t len)
{
    char coded[HTTP_HEADERS_MAX];
    size_t decoded_len;
    char *decoded;

    snprintf(coded, sizeof coded, "%.*s", (int)len, segment);
    decoded = evhttp_uridecode(coded, 0, &decoded_len);
    if (strlen(decoded) == decoded_len)
        return decoded;
    free(decoded);
    return NULL;
}

static bool match_path(struct http_call *call, const char *pattern, const char *path)
{
    free(call->param);
    call->param = NULL;
    while (*pattern) {
        size_t len = strcspn(path, "/");

        if (*pattern != '{') {
            if (*pattern++ != *path++)
                return false;
            continue;
        }
        if (len == 0 || call->param || !(call->param = decode_segment(path, len)))
            return false;
        pattern += strcspn(pattern, "/");
        path += len;
    }
    return *path == '\0';
}

static void dispatch(const struct http_settings *settings, struct http_call *call)
{
    const struct evhttp_uri *uri = evhttp_request_get_evhttp_uri(call->request);
    const char *path = uri && evhttp_uri_get_path(uri) ? evhttp_uri_get_path(uri) : "";
    const char *query = uri ? evhttp_uri_get_query(uri) : NULL;
    const char *method = method_name(call->request);
    /* As in a segment, a NUL would cut a value short. */
    bool query_ok =
        !query || (!strstr(query, "%00") && evhttp_parse_query_str(query, &call->query) == 0);
    const struct http_route *route = NULL;
    char allowed[64];
    struct writer others = writer_of(allowed, sizeof allowed);

    for (size_t i = 0; i < settings->route_count && !route; i++) {
        if (!match_path(call, settings->routes[i].pattern, path))
            continue;
        if (strcmp(settings->routes[i].method, method) == 0)
            route = &settings->routes[i];
        else if (!strstr(writer_finish(&others), settings->routes[i].method))
            writer_printf(&others, "%s%s", others.len ? ", " : "", settings->routes[i].method);
    }
    if (settings->admit && !settings->admit(call, route, settings->arg))
        return;
    if (route && query_ok) {
        call->variant = route->variant;
        route->handle(call, settings->arg);
    } else if (route) {
        http_fail(call, 400, "the query \"%.80s\" is not a list of name=value", query);
    } else if (others.len) {
        http_set_header(call, "Allow", writer_finish(&others));
        http_fail(call, 405, "%.80s does not take %s (use %s)", path, method, allowed);
    } else {
        http_fail(call, 404, "there is nothing at \"%.80s\"", path);
    }
}

static void on_caller_gone(void *arg)
{
    struct http_call *call = arg;

    /* evhttp frees a request only while it is on its connection. */
    if (!evhttp_request_get_connection(call->request))
        evhttp_request_free(call->request);
    call->request = NULL;
    call->connection = NULL;
    if (call->gone)
        call->gone(call->arg);
}

static void on_request(struct evhttp_request *request, void *arg)
{
    struct http_server *server = arg;
    struct http_call *call = calloc(1, sizeof *call);
    const struct sockaddr *peer =
        evhttp_connection_get_addr(evhttp_request_get_connection(request));

    if (!call || !peer ||
        !(call->connection = http_listener_hold(server->listener, request, on_caller_gone, call))) {
        free(call);
        evhttp_send_error(request, HTTP_SERVUNAVAIL, NULL);
        return;
    }
    call->request = request;
    call->server_arg = server->settings.arg;
    call->base = evhttp_connection_get_base(evhttp_request_get_connection(request));
    call->peer = addr_from_socket(peer);
    TAILQ_INIT(&call->query);
    dispatch(&server->settings, call);
}

struct http_server *http_server_new(struct event_base *base, const struct http_settings *settings,
                                    struct error *err)
{
    struct http_server *server = calloc_or_error(sizeof *server, err);

    if (!server)
        return NULL;
    server->settings = *settings;
    server->listener = http_listener_new(base, settings, on_request, server, err);
    if (!server->listener) {
        free(server);
        return NULL;
    }
    return server;
}

void http_server_free(struct http_server *server)
{
    if (server)
        http_listener_free(server->listener);
    free(server);
}

struct addr http_server_address(const struct http_server *server)
{
    return http_listener_address(server->listener);
}

struct event_base *http_base(const struct http_call *call)
{
    return call->base;
}

void *http_arg(const struct http_call *call)
{
    return call->server_arg;
}

int http_variant(const struct http_call *call)
{
    return call->variant;
}

struct addr http_peer(const struct http_call *call)
{
    return call->peer;
}

const char *http_param(const struct http_call *call)
{
    return call->param;
}

const char *http_query(const struct http_call *call, const char *name)
{
    return evhttp_find_header(&call->query, name);
}

static const char *header_of(const struct http_call *call, const char *name)
{
    return call->request ? evhttp_find_header(evhttp_request_get_input_headers(call->request), name)
                         : NULL;
}

const char *http_bearer(const struct http_call *call)
{
    static const char scheme[] = "Bearer ";
    const char *value = header_of(call, "Authorization");

    if (!value || strncasecmp(value, scheme, strlen(scheme)) != 0)
        return NULL;
    value += strlen(scheme);
    return value + strspn(value, " ");
}

bool http_bearer_is(const struct http_call *call, const char *token)
{
    const char *given = http_bearer(call);
    uint8_t given_hash[crypto_hash_sha256_BYTES];
    uint8_t token_hash[crypto_hash_sha256_BYTES];

    if (!given)
        return false;
    /* Comparing hashes hides the token's length too. */
    crypto_hash_sha256(given_hash, (const uint8_t *)given, strlen(given));
    crypto_hash_sha256(token_hash, (const uint8_t *)token, strlen(token));
    return sodium_memcmp(given_hash, token_hash, sizeof token_hash) == 0;
}

json_t *http_body(struct http_call *call)
{
    struct evbuffer *input = evhttp_request_get_input_buffer(call->request);
    size_t len = evbuffer_get_length(input);
    const char *text = (const char *)evbuffer_pullup(input, -1);
    json_error_t problem = { 0 };

    if (text)
        text = text_skip_bom(text, &len);
    call->body = len ? json_loadb(text, len, JSON_REJECT_DUPLICATES | JSON_DECODE_ANY, &problem)
                     : json_object();
    if (json_is_object(call->body))
        return call->body;
    if (call->body)
        http_fail(call, 400, "the body must be a JSON object");
    else
        http_fail(call, 400, "the body is not JSON: line %d, column %d: %s", problem.line,
                  problem.column, problem.text);
    return NULL;
}

json_t *http_parsed_body(const struct http_call *call)
{
    return call->body;
}

void http_set_header(struct http_call *call, const char *name, const char *value)
{
    if (call->request)
        evhttp_add_header(evhttp_request_get_output_headers(call->request), name, value);
}

static void set_content_type(struct http_call *call, const char *content_type)
{
    http_set_header(call, "Content-Type", content_type);
    http_set_header(call, "X-Content-Type-Options", "nosniff");
    http_set_header(call, "Cache-Control", "no-store");
}

void http_reply_bytes(struct http_call *call, int status, const char *content_type,
                      const void *data, size_t len)
{
    if (call->request) {
        if (content_type)
            set_content_type(call, content_type);
        if (len && !wants_no_body(call))
            evbuffer_add(evhttp_request_get_output_buffer(call->request), data, len);
        http_connection_release(call->connection);
        evhttp_send_reply(call->request, status, NULL, NULL);
    }
    call_free(call);
}

void http_reply(struct http_call *call, int status, json_t *body)
{
    char *text = json_dumps(body, JSON_COMPACT | JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
    size_t len;

    json_decref(body);
    if (!text) {
        http_fail(call, 500, "out of memory");
        return;
    }
    len = strlen(text);
    text[len] = '\n';
    http_reply_bytes(call, status, "application/json", text, len + 1);
    free(text);
}

void http_reply_empty(struct http_call *call)
{
    http_reply_bytes(call, 204, NULL, NULL, 0);
}

static void fail_with(struct http_call *call, int status, const char *field, const char *text)
{
    json_t *body = json_pack("{s:o, s:o}", "error", json_text(text), "message", json_text(text));

    if (field && *field)
        json_object_set_new(body, "field", json_text(field));
    if (status == 401)
        http_set_header(call, "WWW-Authenticate", "Bearer");
    http_reply(call, status, body);
}

void http_fail_error(struct http_call *call, int status, const char *field, const struct error *err)
{
    fail_with(call, status < 500 && err->no_memory ? 500 : status, field, err->text);
}

bool http_fail_field(struct http_call *call, int status, const char *field, const char *format, ...)
{
    struct error err;
    va_list args;

    va_start(args, format);
    vsnprintf(err.text, sizeof err.text, format, args);
    va_end(args);
    fail_with(call, status, field, err.text);
    return false;
}

void http_outlast(struct http_call *call)
{
    if (call->request)
        http_connection_watch(call->connection);
}

int http_socket(const struct http_call *call)
{
    return call->request ? http_connection_fd(call->connection) : -1;
}

/* So short a reply fits the socket's buffer. */
void http_reply_on_socket(int fd, json_t *body)
{
    char *text = json_dumps(body, JSON_COMPACT | JSON_REAL_PRECISION(15));

    if (text)
        dprintf(fd,
                "HTTP/1.1 200 OK\r\nContent-Type: application/json\r\n"
                "X-Content-Type-Options: nosniff\r\nCache-Control: no-store\r\n"
                "Connection: close\r\nContent-Length: %zu\r\n\r\n%s\n",
                strlen(text) + 1, text);
    free(text);
    json_decref(body);
    fd_close(&fd);
}

void http_pace(struct http_call *call, void (*gone)(void *arg), void *arg)
{
    http_connection_pace(call->connection);
    call->gone = gone;
    call->arg = arg;
}

static bool begin_body(struct http_call *call, const char *content_type)
{
    const char *wish = header_of(call, "Connection");

    if (!call->request)
        return false;
    set_content_type(call, content_type);
    if (wants_no_body(call))
        return false;
    /* HTTP/1.0 has no chunks, so only closing can end the body. HTTP/1.1 stays open unasked. */
    if (wish && strcasestr(wish, "keep-alive"))
        evhttp_remove_header(evhttp_request_get_input_headers(call->request), "Connection");
    call->streams = true;
    evhttp_send_reply_start(call->request, 200, NULL);
    return true;
}

static void on_part_taken(struct evhttp_connection *connection, void *arg)
{
    struct http_call *call = arg;

    (void)connection;
    call->taken(call->arg);
}

bool http_send_part(struct http_call *call, const char *content_type, struct evbuffer *part,
                    void (*taken)(void *arg))
{
    if (!call->streams && !begin_body(call, content_type))
        return false;
    call->taken = taken;
    evhttp_send_reply_chunk_with_cb(call->request, part, on_part_taken, call);
    http_connection_pace(call->connection);
    return true;
}

void http_break_off(struct http_call *call)
{
    http_connection_abandon(call->connection);
}

bool http_stream_start(struct http_call *call, const char *content_type, size_t max_backlog,
                       void (*gone)(void *arg), void *arg)
{
    if (!begin_body(call, content_type))
        return false;
    call->max_backlog = max_backlog;
    call->gone = gone;
    call->arg = arg;
    http_connection_watch(call->connection);
    return true;
}

void http_stream_write(struct http_call *call, const void *data, size_t len)
{
    struct evbuffer *chunk;

    if (!call->request || !call->streams || call->overflowed)
        return;
    /* A stream with a hole in it would mislead, so one that cannot keep up ends. */
    call->overflowed = http_connection_backlog(call->connection) + len > call->max_backlog;
    if (call->overflowed) {
        http_connection_abandon(call->connection);
        return;
    }
    chunk = evbuffer_new();
    evbuffer_add(chunk, data, len);
    evhttp_send_reply_chunk(call->request, chunk);
    evbuffer_free(chunk);
}

void http_stream_end(struct http_call *call)
{
    if (!call->request || !call->streams) {
        http_reply_bytes(call, 200, NULL, NULL, 0);
        return;
    }
    http_connection_release(call->connection);
    evhttp_send_reply_end(call->request);
    call_free(call);
}
