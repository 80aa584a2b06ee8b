/* A real relay on loopback is replaced by another, with and without its descriptors. */
#include "relay/keep.h"

#include "base/file.h"
#include "base/log.h"
#include "config/defaults.h"
#include "envelope.h"
#include "games/game.h"
#include "io/udp.h"
#include "relay/remote.h"
#include "support/fake_host.h"
#include "support/test.h"
#include "transports/server/proxy_header.h"

#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { PATIENCE_MS = 60000, PASSED_MAX = 16, COPIES_FROM = 500 };

struct world {
    struct sanctions *sanctions;
    struct route_spec *spec;
    struct relay *relay;
    struct route *route;
    struct addr listen;
    struct udp_socket server;
    struct udp_socket client;
    struct udp_socket other;

    struct saved saved;
    struct writer bytes;
    bool passes; /* Whether descriptors survive. */
    size_t passed_count;
    int passed[PASSED_MAX];
    int copies[PASSED_MAX];
};

static void open_socket(struct udp_socket *socket, const char *where)
{
    struct addr addr = fake_addr(where);
    struct error err;

    assert_true(udp_listen(socket, &addr, -1, &err));
}

static void send_bytes(const struct udp_socket *from, struct addr to, const void *data, size_t len)
{
    union socket_addr where;
    socklen_t size = addr_to_socket(&to, AF_INET, &where);

    assert_int_equal(sendto(from->fd, data, len, 0, &where.any, size), len);
}

static void say(const struct udp_socket *from, struct addr to, const char *text)
{
    send_bytes(from, to, text, strlen(text));
}

/* The next datagram must end with this text. Returns its sender. */
static struct addr expect(const struct udp_socket *at, const char *text)
{
    char data[128];
    union socket_addr from;
    ssize_t len;

    assert_int_equal(poll(&(struct pollfd){ at->fd, POLLIN }, 1, PATIENCE_MS), 1);
    len = recvfrom(at->fd, data, sizeof data, 0, &from.any, &(socklen_t){ sizeof from });
    assert_true(len >= (ssize_t)strlen(text));
    assert_memory_equal(data + len - strlen(text), text, strlen(text));
    return addr_from_socket(&from.any);
}

static void expect_from(const struct udp_socket *at, const char *text, struct addr sender)
{
    struct addr from = expect(at, text);

    assert_string_equal(addr_text(&from).text, addr_text(&sender).text);
}

static struct relay *new_relay(const struct world *world, unsigned workers)
{
    struct error err;
    struct relay *relay = relay_new(
        &(struct engine_settings){ .netem_max_bytes = 1 << 20, .sanctions = world->sanctions },
        workers, &err);

    assert_non_null(relay);
    return relay;
}

static struct route *plan_route(struct relay *relay, struct route_spec *spec)
{
    struct plan_step step = { spec, { 1, { spec->server.addr } }, spec->listen.addr };

    if (!plan_apply(&(struct plan){ relay, &step, 1 }))
        return NULL;
    route_start(step.route);
    return step.route;
}

static void start(struct world *world)
{
    world->relay = new_relay(world, 1);
    world->route = plan_route(world->relay, world->spec);
    assert_non_null(world->route);
    world->listen = route_listen(world->route);
}

static bool pass_descriptor(struct saved *saved, int fd)
{
    struct world *world = CONTAINER_OF(saved, struct world, saved);

    if (!saved->restoring && world->passes) {
        assert_true(world->passed_count < PASSED_MAX);
        world->passed[world->passed_count++] = fd;
    }
    return world->passes;
}

static void save(struct world *world)
{
    relay_park(world->relay);
    world->passed_count = 0;
    saved_start_saving(&world->saved, NULL, 0);
    world->saved.pass_descriptor = pass_descriptor;
    relay_keep(world->relay, &world->saved);
    assert_false(world->saved.failed);
    free(world->bytes.data);
    world->bytes = world->saved.out;
}

/* As exec does: the relay is gone, and has left the sockets that it passed on untouched. */
static void vanish(struct world *world)
{
    int blank = udp_open(AF_UNIX);

    for (size_t i = 0; i < world->passed_count; i++) {
        world->copies[i] = fcntl(world->passed[i], F_DUPFD, COPIES_FROM);
        dup2(blank, world->passed[i]);
    }
    relay_free(world->relay);
    fd_close(&blank);
    for (size_t i = 0; i < world->passed_count; i++) {
        assert_int_equal(dup2(world->copies[i], world->passed[i]), world->passed[i]);
        fd_close(&world->copies[i]);
    }
}

static void restore(struct world *world)
{
    struct error err;

    world->relay = new_relay(world, 2);
    saved_start_restoring(&world->saved, world->bytes.data, world->bytes.len);
    world->saved.pass_descriptor = pass_descriptor;
    relay_keep(world->relay, &world->saved);
    assert_false(world->saved.failed);
    world->route = plan_route(world->relay, world->spec);
    assert_non_null(world->route);
    assert_true(relay_resume(world->relay, world->spec, &err));
}

static void replace(struct world *world)
{
    save(world);
    vanish(world);
    restore(world);
}

static int setup(void **state)
{
    struct world *world = calloc(1, sizeof *world);

    assert_non_null(world);
    log_set_level(LOG_ERROR);
    open_socket(&world->server, "127.0.0.1:0");
    open_socket(&world->client, "127.1.0.1:0");
    open_socket(&world->other, "127.1.0.2:0");
    world->sanctions = sanctions_new();
    world->spec = route_spec_new(&raw_game);
    world->spec->listen.addr = fake_addr("127.83.0.3:0");
    world->spec->server.addr = world->server.bound;
    world->spec->max_sessions = 8;
    world->passes = true;
    *state = world;
    return 0;
}

static int setup_restart(void **state)
{
    setup(state);
    ((struct world *)*state)->passes = false;
    return 0;
}

static int teardown(void **state)
{
    struct world *world = *state;

    relay_free(world->relay);
    route_spec_unref(world->spec);
    sanctions_free(world->sanctions);
    fd_close(&world->server.fd);
    fd_close(&world->client.fd);
    fd_close(&world->other.fd);
    free(world->bytes.data);
    free(world);
    return 0;
}

static struct cidr_list list_of(const struct udp_socket *socket)
{
    struct cidr_list list = { malloc(sizeof *list.items), 1 };

    assert_non_null(list.items);
    list.items[0] = cidr_of(&socket->bound.ip, IP_BITS);
    return list;
}

/* Returns its source. */
static struct addr open_session(struct world *world)
{
    struct addr source;

    say(&world->client, world->listen, "hello");
    source = expect(&world->server, "hello");
    say(&world->server, source, "welcome");
    expect(&world->client, "welcome");
    return source;
}

static size_t count_seated(struct world *world)
{
    struct route_info info;

    route_read(world->route, &info);
    route_info_fini(&info);
    return info.seated;
}

static void await_seat(struct world *world)
{
    for (int ms = 0; ms < PATIENCE_MS && count_seated(world) == 0; ms++)
        poll(NULL, 0, 1);
    assert_int_equal(count_seated(world), 1);
}

static void what_is_sent_in_the_pause_arrives_once_and_in_order(void **state)
{
    struct world *world = *state;
    struct addr source;

    start(world);
    source = open_session(world);
    for (int round = 0; round < 4; round++) {
        /* The first rounds may come before the player's seat, or while it is being moved there. */
        if (round == 3)
            await_seat(world);
        say(&world->client, world->listen, "before");
        save(world);
        say(&world->client, world->listen, "parked");
        vanish(world);
        say(&world->client, world->listen, "gone");
        say(&world->server, source, "down");
        restore(world);
        say(&world->client, world->listen, "after");
        expect_from(&world->server, "before", source);
        expect_from(&world->server, "parked", source);
        expect_from(&world->server, "gone", source);
        expect_from(&world->server, "after", source);
        expect_from(&world->client, "down", world->listen);
    }
    assert_int_equal(count_seated(world), 1);
}

static void a_relay_that_was_saved_can_carry_on(void **state)
{
    struct world *world = *state;
    struct addr source;
    struct route_info info;

    start(world);
    source = open_session(world);
    save(world);
    say(&world->client, world->listen, "parked");
    for (int round = 0; round < 3; round++) {
        route_read(world->route, &info);
        route_info_fini(&info);
        assert_int_equal(info.traffic[UP].received, 1);
    }
    relay_unpark(world->relay);
    expect_from(&world->server, "parked", source);
}

static void source_side_socket_and_seat_stay(void **state)
{
    struct world *world = *state;
    struct addr source;

    world->spec->replies_from = list_of(&world->other);
    start(world);
    source = open_session(world);
    await_seat(world);
    replace(world);
    say(&world->other, source, "aside");
    expect_from(&world->client, "aside", world->listen);
    say(&world->client, world->listen, "again");
    expect_from(&world->server, "again", source);
    await_seat(world);
}

static void a_proxy_still_speaks_for_its_client(void **state)
{
    struct world *world = *state;
    uint8_t header[PROXY_HEADER_MAX];
    struct addr source;

    world->spec->proxy_protocol_from = list_of(&world->client);
    start(world);
    send_bytes(
        &world->client, world->listen, header,
        proxy_header_write(header, &(struct peer){ fake_addr("192.0.2.1:5000"), world->listen }));
    source = expect(&world->server, "");
    replace(world);
    say(&world->server, source, "down");
    expect(&world->client, "down");
    say(&world->client, world->listen, "bare");
    expect_from(&world->server, "bare", source);
}

static void a_client_gets_its_last_port_back(void **state)
{
    struct world *world = *state;
    struct addr source;

    start(world);
    source = open_session(world);
    relay_order(world->relay, &(struct selector){ 0 }, &(struct order){ ORDER_STOP, "" });
    replace(world);
    say(&world->client, world->listen, "back");
    expect_from(&world->server, "back", source);
}

static void a_session_whose_source_is_taken_is_dropped(void **state)
{
    struct world *world = *state;
    struct addr source;

    start(world);
    source = open_session(world);
    save(world);
    vanish(world);
    fd_close(&world->other.fd);
    open_socket(&world->other, addr_text(&source).text);
    restore(world);
    say(&world->client, world->listen, "anew");
    assert_int_not_equal(expect(&world->server, "anew").port, source.port);
}

static bool rehearse(struct world *world, struct route_spec *spec)
{
    struct relay *relay = new_relay(world, 1);
    struct saved saved;
    struct error err;
    bool fits;

    relay_rehearse(relay);
    saved_start_restoring(&saved, world->bytes.data, world->bytes.len);
    relay_keep(relay, &saved);
    fits = !saved.failed && plan_route(relay, spec) && relay_resume(relay, spec, &err);
    relay_free(relay);
    return fits;
}

static void a_rehearsal_finds_a_port_in_use_and_disturbs_nothing(void **state)
{
    struct world *world = *state;
    struct route_spec *moved = route_spec_copy(world->spec);
    struct addr source;

    start(world);
    source = open_session(world);
    save(world);
    say(&world->server, source, "waiting");
    assert_true(rehearse(world, world->spec));
    moved->listen.addr = world->other.bound;
    assert_false(rehearse(world, moved));
    route_spec_unref(moved);
    relay_unpark(world->relay);
    expect(&world->client, "waiting");
}

static void send_to_lab(const struct world *world, const struct udp_socket *from, struct addr to)
{
    struct midlane_endpoint endpoint = { .port = to.port };
    uint8_t datagram[ENVELOPE_SIZE + 1];

    memcpy(&endpoint.ip, to.ip.bytes, sizeof to.ip.bytes);
    midlane_envelope_write(datagram, ENVELOPE_TO, &endpoint);
    datagram[ENVELOPE_SIZE] = '!';
    send_bytes(from, world->listen, datagram, sizeof datagram);
}

static void the_lab_keeps_a_rebound_pair(void **state)
{
    struct world *world = *state;
    struct session_list list = { 0 };

    world->spec->transport = TRANSPORT_LAB;
    start(world);
    send_to_lab(world, &world->client, world->server.bound);
    expect(&world->server, "!");
    assert_int_equal(relay_rebind(world->relay, &(struct selector){ 0 }, REBIND_PORT).obeyed, 1);
    replace(world);
    assert_true(relay_list_sessions(world->relay, &(struct selector){ 0 }, &list));
    assert_int_equal(list.count, 1);
    assert_int_not_equal(list.items[0].source.port, world->client.bound.port);
    send_to_lab(world, &world->server, list.items[0].source);
    expect(&world->client, "!");
    session_list_fini(&list);
}

#define UPGRADE_TEST(name) cmocka_unit_test_setup_teardown(name, setup, teardown)
#define RESTART_TEST(name)                                                                         \
    {                                                                                              \
#name " in a restart", name, setup_restart, teardown, NULL                                 \
    }

int main(void)
{
    const struct CMUnitTest tests[] = {
        UPGRADE_TEST(what_is_sent_in_the_pause_arrives_once_and_in_order),
        UPGRADE_TEST(a_relay_that_was_saved_can_carry_on),
        UPGRADE_TEST(source_side_socket_and_seat_stay),
        RESTART_TEST(source_side_socket_and_seat_stay),
        UPGRADE_TEST(a_proxy_still_speaks_for_its_client),
        RESTART_TEST(a_proxy_still_speaks_for_its_client),
        UPGRADE_TEST(a_client_gets_its_last_port_back),
        RESTART_TEST(a_session_whose_source_is_taken_is_dropped),
        UPGRADE_TEST(a_rehearsal_finds_a_port_in_use_and_disturbs_nothing),
        UPGRADE_TEST(the_lab_keeps_a_rebound_pair),
        RESTART_TEST(the_lab_keeps_a_rebound_pair),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
