/* The input is all that a caller sends to an HTTP API. Each call and connection must end. */
#include "fuzz.h"

#include "base/file.h"
#include "base/json.h"
#include "http/server.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_BODY = 512, INPUT_BYTES_MAX = 32 * 1024, IDLE_MS = 1000 };

static void echo(struct http_call *call, void *arg)
{
    json_t *body = http_body(call);
    const char *query = http_query(call, "q");

    (void)arg;
    if (body)
        http_reply(call, 200,
                   json_pack("[o, o, O]", json_text(http_param(call)),
                             json_text(query ? query : ""), body));
}

static void end_stream(void *call)
{
    http_stream_end(call);
}

static void stream(struct http_call *call, void *arg)
{
    (void)arg;
    if (http_stream_start(call, "text/event-stream", MAX_BODY, end_stream, call))
        http_stream_write(call, ":\n\n", 3);
    else
        http_stream_end(call);
}

static bool admit(struct http_call *call, const struct http_route *route, void *arg)
{
    (void)arg;
    if ((route && route->access) || http_bearer_is(call, "secret"))
        return true;
    http_fail(call, 401, "no");
    return false;
}

static int connect_to(const struct http_server *server)
{
    struct addr listen = http_server_address(server);
    union socket_addr address;
    socklen_t len = addr_to_socket(&listen, AF_INET, &address);
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);

    /* libFuzzer's timer may cut a connect short. */
    while (connect(fd, &address.any, len) != 0 && errno != EISCONN)
        if (errno != EINTR) {
            perror("connect");
            abort();
        }
    return fd;
}

static void read_to_the_end(struct event_base *base, int fd)
{
    char answer[4096];
    ssize_t len;

    do {
        event_base_loop(base, EVLOOP_NONBLOCK);
        len = recv(fd, answer, sizeof answer, MSG_DONTWAIT);
    } while (len > 0 || (len < 0 && errno == EAGAIN));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct http_route routes[] = {
        { "PUT", "/echo/{name}", echo },
        { "GET", "/echo/{name}/{other}", echo, 1 },
        { "GET", "/stream", stream, 1 },
    };
    /* A port for each input would use them all up, so one server takes every input. */
    static struct event_base *base;
    static struct http_server *server;
    const struct http_settings settings = { .listen.ip = ip_from_v4(INADDR_LOOPBACK),
                                            .routes = routes,
                                            .route_count = ARRAY_LEN(routes),
                                            .admit = admit,
                                            .max_body = MAX_BODY,
                                            .max_connections = 2,
                                            .idle_ms = IDLE_MS };
    struct error err;
    int fd;

    signal(SIGPIPE, SIG_IGN);
    if (!server &&
        !((base = event_base_new()) && (server = http_server_new(base, &settings, &err))))
        abort();
    fd = connect_to(server);
    file_write_all(fd, data, MIN(size, INPUT_BYTES_MAX));
    shutdown(fd, SHUT_WR);
    read_to_the_end(base, fd);
    fd_close(&fd);
    return 0;
}
