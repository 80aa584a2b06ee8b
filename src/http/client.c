#include "http/client.h"

#include "base/memory.h"
#include "base/text.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/dns.h>
#include <event2/event.h>
#include <event2/http.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum {
    DEFAULT_TIMEOUT_S = 30,
    HEADERS_MAX = 64 * 1024,
    /* Of a whole body, such as a full table of bans with long reasons, or of a stream's line. */
    BODY_MAX = 256 * 1024 * 1024,
};

struct exchange {
    struct event_base *base;
    struct evbuffer *body;
    int status;
    bool complete;
    bool timed_out;
    bool too_long;
    bool (*line)(void *arg, const char *text);
    void *arg;
};

bool http_client_init(struct http_client *client, const char *address, const char *bearer,
                      struct error *err)
{
    static const char scheme[] = "http://";
    char text[sizeof(struct endpoint_text)];
    size_t len;

    *client = (struct http_client){ .bearer = bearer, .timeout_s = DEFAULT_TIMEOUT_S };
    if (strncasecmp(address, scheme, strlen(scheme)) == 0)
        address += strlen(scheme);
    else if (strstr(address, "://"))
        return error_set(err, "\"%s\" is not plain HTTP (use host:port)", address);
    if (bearer && strpbrk(bearer, "\r\n"))
        return error_set(err, "the token holds a line break");
    text_copy(text, sizeof text, address);
    len = strlen(text);
    if (len && text[len - 1] == '/')
        text[len - 1] = '\0';
    return endpoint_parse(text, &client->server, err);
}

static bool succeeded(int status)
{
    return status >= 200 && status < 300;
}

static int on_headers(struct evhttp_request *request, void *arg)
{
    struct exchange *exchange = arg;
    struct evhttp_connection *connection = evhttp_request_get_connection(request);

    exchange->status = evhttp_request_get_response_code(request);
    if (exchange->line && succeeded(exchange->status))
        bufferevent_set_timeouts(evhttp_connection_get_bufferevent(connection), NULL, NULL);
    return 0;
}

static void on_data(struct evhttp_request *request, void *arg)
{
    struct exchange *exchange = arg;
    char *text;

    evbuffer_add_buffer(exchange->body, evhttp_request_get_input_buffer(request));
    while (exchange->line && succeeded(exchange->status) && !exchange->complete &&
           (text = evbuffer_readln(exchange->body, NULL, EVBUFFER_EOL_CRLF))) {
        exchange->complete = !exchange->line(exchange->arg, text);
        free(text);
    }
    exchange->too_long = evbuffer_get_length(exchange->body) > BODY_MAX;
    if (exchange->complete || exchange->too_long)
        event_base_loopbreak(exchange->base);
}

static void on_error(enum evhttp_request_error error, void *arg)
{
    struct exchange *exchange = arg;

    exchange->timed_out = error == EVREQ_HTTP_TIMEOUT;
}

static void on_done(struct evhttp_request *request, void *arg)
{
    struct exchange *exchange = arg;

    if (request && evhttp_request_get_response_code(request))
        exchange->complete = true;
    event_base_loopbreak(exchange->base);
}

static bool method_of(const char *name, enum evhttp_cmd_type *type)
{
    static const struct {
        const char *name;
        enum evhttp_cmd_type type;
    } methods[] = {
        { "GET", EVHTTP_REQ_GET },     { "POST", EVHTTP_REQ_POST },     { "PUT", EVHTTP_REQ_PUT },
        { "PATCH", EVHTTP_REQ_PATCH }, { "DELETE", EVHTTP_REQ_DELETE },
    };

    for (size_t i = 0; i < ARRAY_LEN(methods); i++) {
        *type = methods[i].type;
        if (strcmp(name, methods[i].name) == 0)
            return true;
    }
    return false;
}

static struct evhttp_request *request_new(const struct http_client *client, const json_t *body,
                                          struct exchange *exchange)
{
    struct evhttp_request *request = evhttp_request_new(on_done, exchange);
    struct evkeyvalq *headers = evhttp_request_get_output_headers(request);

    evhttp_request_set_header_cb(request, on_headers);
    evhttp_request_set_chunked_cb(request, on_data);
    evhttp_request_set_error_cb(request, on_error);
    evhttp_add_header(headers, "Host", endpoint_text(&client->server).text);
    evhttp_add_header(headers, "Connection", "close");
    if (client->bearer) {
        size_t size = sizeof "Bearer " + strlen(client->bearer);
        char *value = memory_alloc_or_exit(size);

        snprintf(value, size, "Bearer %s", client->bearer);
        evhttp_add_header(headers, "Authorization", value);
        free(value);
    }
    if (body) {
        char *text = json_dumps(body, JSON_COMPACT);
        char length[24];

        snprintf(length, sizeof length, "%zu", strlen(text));
        evhttp_add_header(headers, "Content-Length", length);
        evhttp_add_header(headers, "Content-Type", "application/json");
        evbuffer_add(evhttp_request_get_output_buffer(request), text, strlen(text));
        free(text);
    }
    return request;
}

static bool explain_silence(const struct http_client *client, const struct exchange *exchange,
                            int dns_error, struct error *err)
{
    struct endpoint_text server = endpoint_text(&client->server);

    if (dns_error)
        return error_set(err, "cannot resolve %s: %s", client->server.host,
                         evutil_gai_strerror(dns_error));
    if (exchange->timed_out)
        return error_set(err, "%s did not answer in %u s", server.text, client->timeout_s);
    if (exchange->too_long)
        return error_set(err, "%s sent more than %d bytes", server.text, BODY_MAX);
    if (exchange->status)
        return error_set(err, "%s broke off its answer", server.text);
    return error_set(err, "no HTTP answer from %s: is midlane listening there?", server.text);
}

/* Returns true if a whole answer came, whatever its status. */
static bool perform(const struct http_client *client, const char *method, const char *path,
                    const json_t *body, struct exchange *exchange, struct error *err)
{
    const struct endpoint *server = &client->server;
    struct addr_text ip = ip_text(&server->addr.ip);
    struct evdns_base *dns = NULL;
    struct evhttp_connection *connection;
    enum evhttp_cmd_type type;
    bool ok;

    if (!method_of(method, &type))
        return error_set(err, "unknown HTTP method \"%s\"", method);
    exchange->base = event_base_new();
    if (!exchange->base)
        return error_errno(err, "cannot start an event loop");
    /* getaddrinfo() does not work in a static binary. */
    if (server->host[0])
        dns = evdns_base_new(exchange->base, EVDNS_BASE_INITIALIZE_NAMESERVERS);
    connection = evhttp_connection_base_new(
        exchange->base, dns, server->host[0] ? server->host : ip.text, server->addr.port);
    evhttp_connection_set_timeout(connection, (int)client->timeout_s);
    evhttp_connection_set_max_headers_size(connection, HEADERS_MAX);
    if (evhttp_make_request(connection, request_new(client, body, exchange), type, path) == 0)
        event_base_dispatch(exchange->base);
    ok = exchange->complete ||
         explain_silence(
             client, exchange,
             bufferevent_socket_get_dns_error(evhttp_connection_get_bufferevent(connection)), err);
    evhttp_connection_free(connection);
    if (dns)
        evdns_base_free(dns, 0);
    event_base_free(exchange->base);
    return ok;
}

static bool take_answer(struct exchange *exchange, struct http_answer *answer, struct error *err)
{
    size_t len = evbuffer_get_length(exchange->body);
    const char *message;

    answer->status = exchange->status;
    answer->text = memory_alloc_or_exit(len + 1);
    answer->text[len] = '\0';
    evbuffer_remove(exchange->body, answer->text, len);
    answer->json = json_loadb(answer->text, len, 0, NULL);
    if (succeeded(answer->status))
        return true;
    message = json_string_value(json_object_get(answer->json, "message"));
    return message ? error_set(err, "%s", message)
                   : error_set(err, "the server answered with status %d", answer->status);
}

bool http_client_call(const struct http_client *client, const char *method, const char *path,
                      const json_t *body, struct http_answer *answer, struct error *err)
{
    struct exchange exchange = { .body = evbuffer_new() };
    bool ok;

    *answer = (struct http_answer){ 0 };
    ok = perform(client, method, path, body, &exchange, err) && take_answer(&exchange, answer, err);
    evbuffer_free(exchange.body);
    return ok;
}

void http_answer_fini(struct http_answer *answer)
{
    free(answer->text);
    json_decref(answer->json);
    *answer = (struct http_answer){ 0 };
}

bool http_client_stream(const struct http_client *client, const char *path,
                        bool (*line)(void *arg, const char *text), void *arg, struct error *err)
{
    struct exchange exchange = { .body = evbuffer_new(), .line = line, .arg = arg };
    struct http_answer answer = { 0 };
    bool ok =
        perform(client, "GET", path, NULL, &exchange, err) && take_answer(&exchange, &answer, err);

    http_answer_fini(&answer);
    evbuffer_free(exchange.body);
    return ok;
}

char *http_client_escape(const char *text)
{
    return evhttp_uriencode(text, -1, 0);
}
