/* The HTTP server on a thread of its own, called over loopback by hand and by the client. */
#include "base/thread.h"
#include "base/writer.h"
#include "http/client.h"
#include "http/server.h"
#include "support/test.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

enum { MAX_BODY = 1024, MAX_CONNECTIONS = 4, BACKLOG = 64 * 1024, TIMEOUT_S = 60 };

struct site {
    struct event_base *base;
    struct http_server *server;
    struct event *tick;
    pthread_t thread;
    struct http_client client;
    struct http_call *parked;
    struct http_call *stream;
    atomic_bool has_parked;
    atomic_bool floods;
    atomic_bool stream_gone;
    atomic_bool quit;
    atomic_uint loops;
    atomic_uint ticks;
};

static void echo(struct http_call *call, void *arg)
{
    struct addr peer = http_peer(call);
    json_t *body = http_body(call);

    if (body)
        http_reply(call, 200,
                   json_pack("{s:s, s:s?, s:s, s:O}", "name", http_param(call), "q",
                             http_query(call, "q"), "peer", ip_text(&peer.ip).text, "body", body));
}

static void complain(struct http_call *call, void *arg)
{
    http_fail_field(call, 400, "port", "port %d is odd", 7);
}

static void blame(struct http_call *call, void *arg)
{
    struct error err;

    if (http_query(call, "truly"))
        error_no_memory(&err);
    else
        error_set(&err, "out of memory");
    error_prefix(&err, "name: ");
    http_fail_error(call, 400, NULL, &err);
}

static void park(struct http_call *call, void *arg)
{
    struct site *site = arg;

    site->parked = call;
    site->has_parked = true;
}

static void unpark(struct http_call *call, void *arg)
{
    struct site *site = arg;

    http_reply(site->parked, 200, json_string("late"));
    site->parked = NULL;
    http_reply_empty(call);
}

static void on_stream_gone(void *arg)
{
    struct site *site = arg;

    http_stream_end(site->stream);
    site->stream = NULL;
    site->stream_gone = true;
}

static void stream(struct http_call *call, void *arg)
{
    struct site *site = arg;

    site->stream = call;
    http_stream_start(call, "text/event-stream", BACKLOG, on_stream_gone, site);
    http_stream_write(call, "one\r\ntw", 7);
    http_stream_write(call, "o\n", 2);
}

static bool admit(struct http_call *call, const struct http_route *route, void *arg)
{
    if ((route && route->access) || http_bearer_is(call, "secret"))
        return true;
    http_fail(call, 401, "wrong token");
    return false;
}

static const struct http_route routes[] = {
    { "PUT", "/echo/{name}/x", echo },       { "PATCH", "/echo/{name}/x", echo },
    { "PUT", "/echo/{name}/{other}", echo }, { "GET", "/complain", complain, 1 },
    { "GET", "/blame", blame, 1 },           { "GET", "/park", park, 1 },
    { "GET", "/unpark", unpark, 1 },         { "GET", "/stream", stream, 1 },
};

static void on_tick(evutil_socket_t fd, short what, void *arg)
{
    static const char filler[BACKLOG / 2];
    struct site *site = arg;

    site->ticks++;
    if (site->floods && site->stream)
        http_stream_write(site->stream, filler, sizeof filler);
}

static void *run(void *arg)
{
    struct site *site = arg;

    for (; !site->quit; site->loops++)
        event_base_loop(site->base, EVLOOP_ONCE);
    return NULL;
}

static int open_site(void **state, unsigned idle_ms)
{
    struct site *site = calloc(1, sizeof *site);
    struct http_settings settings = { { ip_from_v4(INADDR_LOOPBACK), 0 },
                                      routes,
                                      ARRAY_LEN(routes),
                                      admit,
                                      site,
                                      MAX_BODY,
                                      MAX_CONNECTIONS,
                                      idle_ms };
    struct error err;
    struct addr address;

    site->base = event_base_new();
    site->server = http_server_new(site->base, &settings, &err);
    assert_non_null(site->server);
    address = http_server_address(site->server);
    assert_true(http_client_init(&site->client, addr_text(&address).text, "secret", &err));
    site->tick = event_new(site->base, -1, EV_PERSIST, on_tick, site);
    event_add(site->tick, &(struct timeval){ 0, 1000 });
    assert_true(thread_start(&site->thread, "site", run, site, &err));
    *state = site;
    return 0;
}

static int usual_site(void **state)
{
    return open_site(state, 2 * TIMEOUT_S * 1000);
}

static int hasty_site(void **state)
{
    return open_site(state, 100);
}

static int close_site(void **state)
{
    struct site *site = *state;

    site->quit = true;
    pthread_join(site->thread, NULL);
    http_server_free(site->server);
    if (site->parked) {
        assert_int_equal(http_socket(site->parked), -1);
        http_reply_empty(site->parked);
    }
    event_free(site->tick);
    event_base_free(site->base);
    free(site);
    return 0;
}

static void wait_for(atomic_bool *flag)
{
    for (int i = 0; i < TIMEOUT_S * 1000 && !*flag; i++)
        usleep(1000);
    assert_true(*flag);
}

static int dial_with(int fd, const struct site *site, const char *request)
{
    union socket_addr name;
    socklen_t len = addr_to_socket(&site->client.server.addr, AF_INET, &name);

    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){ TIMEOUT_S, 0 },
               sizeof(struct timeval));
    assert_int_equal(connect(fd, &name.any, len), 0);
    assert_int_equal(write(fd, request, strlen(request)), strlen(request));
    return fd;
}

static int dial(const struct site *site, const char *request)
{
    return dial_with(socket(AF_INET, SOCK_STREAM, 0), site, request);
}

/* All that comes until the server closes. */
static const char *hear(int fd)
{
    static char text[4096];
    size_t len = 0;
    ssize_t got;

    while ((got = read(fd, text + len, sizeof text - 1 - len)) > 0)
        len += (size_t)got;
    assert_true(got == 0 || errno == ECONNRESET);
    text[len] = '\0';
    close(fd);
    return text;
}

static void assert_fails(const struct http_client *client, const char *method, const char *path,
                         int status, const char *part)
{
    struct http_answer answer;
    struct error err;

    assert_false(http_client_call(client, method, path, NULL, &answer, &err));
    assert_int_equal(answer.status, status);
    assert_contains(err.text, part);
    http_answer_fini(&answer);
}

static void handler_gets_segment_query_peer_and_body(void **state)
{
    struct site *site = *state;
    json_t *body = json_pack("{s:f}", "a", 0.1);
    struct http_answer answer;
    struct error err;

    assert_true(
        http_client_call(&site->client, "PATCH", "/echo/a%2Fb/x?q=c%20d", body, &answer, &err));
    assert_string_equal(
        answer.text,
        "{\"name\":\"a/b\",\"q\":\"c d\",\"peer\":\"127.0.0.1\",\"body\":{\"a\":0.1}}\n");
    http_answer_fini(&answer);
    json_decref(body);
}

static void wrong_calls_get_json_errors(void **state)
{
    struct site *site = *state;
    struct http_client stranger = site->client;

    stranger.bearer = "secre";
    assert_fails(&stranger, "PUT", "/echo/a/x", 401, "wrong token");
    assert_fails(&stranger, "GET", "/nothing", 401, "wrong token");
    assert_fails(&site->client, "GET", "/echo//x", 404, "nothing at");
    assert_fails(&site->client, "PUT", "/echo/a%00b/x", 404, "nothing at");
    assert_fails(&site->client, "GET", "/echo/a/x", 405, "(use PUT, PATCH)");
    assert_fails(&site->client, "GET", "/blame", 400, "name: out of memory");
    assert_fails(&site->client, "GET", "/blame?truly=1", 500, "name: out of memory");
    assert_fails(&site->client, "PUT", "/echo/a/x?q", 400, "name=value");
    assert_fails(&site->client, "PUT", "/echo/a/x?q=a%00b", 400, "name=value");
    assert_contains(hear(dial(site, "GET /complain HTTP/1.0\r\n\r\n")), "\"field\":\"port\"");
    assert_contains(hear(dial(site, "PUT /echo/a/x HTTP/1.0\r\nauthorization: bearer secret\r\n"
                                    "Content-Length: 2\r\n\r\n{]")),
                    "not JSON: line 1, column 2");
    assert_null(strchr(hear(dial(site, "HEAD /complain HTTP/1.0\r\n\r\n")), '{'));
}

static void unreadable_requests_are_refused(void **state)
{
    struct site *site = *state;
    char request[HTTP_HEADERS_MAX + 100];

    assert_contains(hear(dial(site, "hello\r\n\r\n")), " 400 ");
    assert_contains(hear(dial(site, "BREW / HTTP/1.0\r\n\r\n")), "\"message\"");
    assert_contains(hear(dial(site, "PUT /echo/a/x HTTP/1.1\r\nContent-Length: 1025\r\n\r\n")),
                    " 413 ");
    snprintf(request, sizeof request, "GET / HTTP/1.1\r\nA: %0*d\r\n\r\n", HTTP_HEADERS_MAX, 0);
    assert_contains(hear(dial(site, request)), " 400 ");
    assert_contains(hear(dial(site, "GET /complain HTTP/1.1\r\n\r\nhello\r\n\r\n")),
                    "Bad Request</");
}

static void expect_continue_is_no_error(void **state)
{
    int fd = dial(*state, "PUT /echo/a/x HTTP/1.1\r\nAuthorization: Bearer secret\r\n"
                          "Expect: 100-continue\r\nConnection: close\r\nContent-Length: 2\r\n\r\n");
    char first;

    assert_int_equal(read(fd, &first, 1), 1);
    assert_int_equal(write(fd, "{}", 2), 2);
    assert_contains(hear(fd), "200 OK");
}

static void endless_chunk_line_is_cut_off(void **state)
{
    int fd = dial(*state, "PUT /echo/a/x HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n");
    char zeros[4096];
    int writes = 0;

    memset(zeros, '0', sizeof zeros);
    while (writes < 16384 && write(fd, zeros, sizeof zeros) > 0)
        writes++;
    assert_true(writes < 16384);
    close(fd);
}

static void slow_sender_is_cut_off(void **state)
{
    int fd = dial(*state, "GET /complain HTTP/1.1\r\nA: ");
    int sent = 0;

    for (; sent < HTTP_HEADERS_MAX / 4 && write(fd, "a", 1) == 1; sent++)
        usleep(10000);
    assert_true(sent < HTTP_HEADERS_MAX / 4);
    close(fd);
}

static void idle_connections_give_way_but_calls_do_not(void **state)
{
    struct site *site = *state;
    int waiting = dial(site, "GET /park HTTP/1.0\r\n\r\n");
    int idle[MAX_CONNECTIONS];

    wait_for(&site->has_parked);
    for (size_t i = 0; i < ARRAY_LEN(idle); i++)
        idle[i] = dial(site, "");
    assert_string_equal(hear(idle[0]), "");
    assert_contains(hear(dial(site, "GET /unpark HTTP/1.0\r\n\r\n")), "204");
    assert_contains(hear(waiting), "\"late\"");
    for (size_t i = 1; i < ARRAY_LEN(idle); i++)
        close(idle[i]);
}

static int open_descriptors(void)
{
    int count = 0;

    for (int fd = 0; fd < 256; fd++)
        count += fcntl(fd, F_GETFD) >= 0;
    return count;
}

static void caller_who_leaves_without_a_request_is_forgotten(void **state)
{
    int before = open_descriptors();
    int fd = dial(*state, "GET");

    shutdown(fd, SHUT_WR);
    assert_string_equal(hear(dup(fd)), "");
    for (int i = 0; i < TIMEOUT_S * 1000 && open_descriptors() > before + 1; i++)
        usleep(1000);
    assert_int_equal(open_descriptors(), before + 1);
    close(fd);
}

static void late_reply_to_a_caller_who_left_is_harmless(void **state)
{
    struct site *site = *state;
    int fd = dial(site, "GET /park HTTP/1.1\r\n\r\n");

    wait_for(&site->has_parked);
    close(fd);
    assert_contains(hear(dial(site, "GET /unpark HTTP/1.0\r\n\r\n")), "204");
    site->has_parked = false;
    fd = dial(site, "GET /park HTTP/1.1\r\n\r\n");
    wait_for(&site->has_parked);
    close(fd);
}

static bool note_line(void *arg, const char *text)
{
    writer_printf(arg, "[%s]", text);
    return strcmp(text, "two") != 0;
}

static void stream_comes_by_line_and_its_reader_is_missed(void **state)
{
    struct site *site = *state;
    char text[32];
    struct writer lines = writer_of(text, sizeof text);
    struct error err;

    assert_true(http_client_stream(&site->client, "/stream", note_line, &lines, &err));
    assert_string_equal(writer_finish(&lines), "[one][two]");
    wait_for(&site->stream_gone);
    assert_false(http_client_stream(&site->client, "/complain", note_line, &lines, &err));
    assert_string_equal(err.text, "port 7 is odd");
}

static void stalled_reader_is_cut_off(void **state)
{
    struct site *site = *state;
    int fd = dial(site, "GET /stream HTTP/1.1\r\n\r\n");

    site->floods = true;
    wait_for(&site->stream_gone);
    close(fd);
}

static void lack_of_descriptors_pauses_the_listener(void **state)
{
    struct site *site = *state;
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    struct rlimit usual;
    unsigned loops;
    unsigned ticks;

    getrlimit(RLIMIT_NOFILE, &usual);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 3, usual.rlim_max });
    dial_with(fd, site, "GET /complain HTTP/1.0\r\n\r\n");
    loops = site->loops;
    for (ticks = site->ticks; site->ticks < ticks + 50;)
        usleep(1000);
    loops = site->loops - loops;
    ticks = site->ticks - ticks;
    setrlimit(RLIMIT_NOFILE, &usual);
    assert_in_range(loops, 1, 2 * ticks);
    assert_contains(hear(fd), "is odd");
}

static void client_says_when_nothing_listens(void **state)
{
    struct site *site = *state;
    struct http_client client = site->client;
    struct error err;

    client.server.addr.ip = ip_from_v4(INADDR_LOOPBACK + 1);
    assert_fails(&client, "GET", "/", 0, "is midlane listening");
    assert_true(http_client_init(&client, "HTTP://[::1]:80/", NULL, &err));
    assert_false(http_client_init(&client, "https://a:1", NULL, &err));
}

#define SITE_TEST(name) cmocka_unit_test_setup_teardown(name, usual_site, close_site)

int main(void)
{
    const struct CMUnitTest tests[] = {
        SITE_TEST(handler_gets_segment_query_peer_and_body),
        SITE_TEST(wrong_calls_get_json_errors),
        SITE_TEST(unreadable_requests_are_refused),
        SITE_TEST(expect_continue_is_no_error),
        SITE_TEST(endless_chunk_line_is_cut_off),
        cmocka_unit_test_setup_teardown(slow_sender_is_cut_off, hasty_site, close_site),
        SITE_TEST(idle_connections_give_way_but_calls_do_not),
        SITE_TEST(caller_who_leaves_without_a_request_is_forgotten),
        SITE_TEST(late_reply_to_a_caller_who_left_is_harmless),
        SITE_TEST(stream_comes_by_line_and_its_reader_is_missed),
        SITE_TEST(stalled_reader_is_cut_off),
        SITE_TEST(lack_of_descriptors_pauses_the_listener),
        SITE_TEST(client_says_when_nothing_listens),
    };

    signal(SIGPIPE, SIG_IGN);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
