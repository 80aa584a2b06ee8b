#include "support/test.h"

#include "base/random.h"
#include "io/outbox.h"

#include <netinet/udp.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

enum { LANES = 3 };

/* A connected socket, and the one that it sends to. */
struct lane {
    int fd;
    struct udp_socket receiver;
    struct traffic traffic;
};

struct rig {
    struct outbox outbox;
    struct lane lanes[LANES];
};

static int set_up(void **state)
{
    const struct addr loopback = { .ip = ip_from_v4(INADDR_LOOPBACK) };
    struct rig *rig = calloc(1, sizeof *rig);
    struct error err;

    assert_non_null(rig);
    outbox_init(&rig->outbox);
    for (struct lane *lane = rig->lanes; lane < rig->lanes + LANES; lane++) {
        assert_true(udp_listen(&lane->receiver, &loopback, -1, &err));
        lane->fd = udp_open(AF_INET);
        assert_true(udp_connect(lane->fd, &lane->receiver.bound));
    }
    *state = rig;
    return 0;
}

static int tear_down(void **state)
{
    struct rig *rig = *state;

    for (struct lane *lane = rig->lanes; lane < rig->lanes + LANES; lane++) {
        close(lane->fd);
        close(lane->receiver.fd);
    }
    free(rig);
    return 0;
}

static void add_number(struct rig *rig, struct lane *lane, uint32_t number)
{
    const struct tx_datagram datagram = { .data = (const uint8_t *)&number,
                                          .len = sizeof number,
                                          .traffic = &lane->traffic };

    outbox_add_connected(&rig->outbox, lane->fd, &datagram);
}

static void await(int fd, short events)
{
    struct pollfd wanted = { .fd = fd, .events = events };

    assert_int_equal(poll(&wanted, 1, 10000), 1);
}

static void expect_bytes(const struct lane *lane, const void *expected, size_t len)
{
    static uint8_t data[65536];

    await(lane->receiver.fd, POLLIN);
    assert_int_equal(recv(lane->receiver.fd, data, sizeof data, 0), len);
    assert_memory_equal(data, expected, len);
}

static void expect_number(const struct lane *lane, uint32_t expected)
{
    expect_bytes(lane, &expected, sizeof expected);
}

static void switch_on(int fd, int level, int name)
{
    assert_int_equal(setsockopt(fd, level, name, &(int){ 1 }, sizeof(int)), 0);
}

/* The lane's receiver is then handed each bundle uncut. */
static void show_bundles(const struct lane *lane)
{
    switch_on(lane->receiver.fd, SOL_UDP, UDP_GRO);
}

static void send_numbers(struct rig *rig, struct lane *lane, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++)
        add_number(rig, lane, i);
    outbox_flush(&rig->outbox);
}

static void expect_numbers(const struct lane *lane, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++)
        expect_number(lane, i);
}

static void take_turns(struct rig *rig, uint32_t turns)
{
    for (uint32_t i = 0; i < turns * LANES; i++)
        add_number(rig, &rig->lanes[i % LANES], i);
    outbox_flush(&rig->outbox);
    for (uint32_t i = 0; i < turns * LANES; i++)
        expect_number(&rig->lanes[i % LANES], i);
    for (int i = 0; i < LANES; i++)
        assert_int_equal(rig->lanes[i].traffic.forwarded, turns);
}

static void each_socket_keeps_its_order_past_a_full_outbox(void **state)
{
    take_turns(*state, OUTBOX_SLOTS / LANES + 10);
}

static void sockets_that_share_a_table_entry_keep_their_order(void **state)
{
    struct rig *rig = *state;
    int twin = rig->lanes[0].fd + (int)ARRAY_LEN(rig->outbox.last_by_fd);
    struct rlimit limit;

    assert_int_equal(getrlimit(RLIMIT_NOFILE, &limit), 0);
    limit.rlim_cur = limit.rlim_max;
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &limit), 0);
    assert_int_equal(dup2(rig->lanes[1].fd, twin), twin);
    close(rig->lanes[1].fd);
    rig->lanes[1].fd = twin;
    take_turns(rig, 20);
}

static void a_refused_datagram_is_counted_and_those_around_it_go(void **state)
{
    static const uint8_t too_large[65508];
    struct rig *rig = *state;
    struct lane *lane = &rig->lanes[0];

    add_number(rig, lane, 1);
    outbox_add_connected(&rig->outbox, lane->fd,
                         &(struct tx_datagram){ .data = too_large,
                                                .len = sizeof too_large,
                                                .traffic = &lane->traffic });
    add_number(rig, lane, 2);
    outbox_flush(&rig->outbox);
    expect_number(lane, 1);
    expect_number(lane, 2);
    assert_int_equal(lane->traffic.forwarded, 2);
    assert_int_equal(lane->traffic.dropped[DROP_TOO_LARGE], 1);
    assert_int_equal(traffic_dropped(&lane->traffic), 1);
}

static void only_a_backlog_is_bundled(void **state)
{
    struct rig *rig = *state;
    struct lane *lane = &rig->lanes[0];
    uint32_t numbers[OUTBOX_BACKLOG];

    show_bundles(lane);
    send_numbers(rig, lane, OUTBOX_BACKLOG - 1);
    expect_numbers(lane, OUTBOX_BACKLOG - 1);

    for (uint32_t i = 0; i < OUTBOX_BACKLOG; i++)
        numbers[i] = i;
    send_numbers(rig, lane, OUTBOX_BACKLOG);
    expect_bytes(lane, numbers, sizeof numbers);
    assert_int_equal(lane->traffic.forwarded, 2 * OUTBOX_BACKLOG - 1);
}

static void a_shorter_datagram_joins_only_a_run(void **state)
{
    static const uint8_t zeros[100];
    static const size_t added[] = { 30, 20, 10, 30, 30, 20, 20 }, sent[] = { 30, 20, 10, 80, 20 };
    struct rig *rig = *state;
    struct lane *lane = &rig->lanes[0];

    show_bundles(lane);
    for (size_t i = 0; i < ARRAY_LEN(added); i++)
        outbox_add_connected(
            &rig->outbox, lane->fd,
            &(struct tx_datagram){ .data = zeros, .len = added[i], .traffic = &lane->traffic });
    send_numbers(rig, &rig->lanes[1], OUTBOX_BACKLOG);
    for (size_t i = 0; i < ARRAY_LEN(sent); i++)
        expect_bytes(lane, zeros, sent[i]);
}

static void a_gso_bundle_stays_within_the_kernels_limits(void **state)
{
    static const uint8_t zeros[65536];
    static const struct {
        size_t len, fit;
    } cases[] = { { 1, 64 }, { 1023, 64 }, { 1024, 63 }, { 1400, 46 } };
    struct rig *rig = *state;
    struct lane *lane = &rig->lanes[0];

    show_bundles(lane);
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        const struct tx_datagram datagram = { .data = zeros,
                                              .len = cases[i].len,
                                              .traffic = &lane->traffic };

        for (int n = 0; n < 70; n++)
            outbox_add_connected(&rig->outbox, lane->fd, &datagram);
        outbox_flush(&rig->outbox);
        expect_bytes(lane, zeros, cases[i].fit * datagram.len);
        expect_bytes(lane, zeros, (70 - cases[i].fit) * datagram.len);
    }
}

static void a_backlog_of_any_lengths_arrives_as_it_was_added(void **state)
{
    static const size_t lengths[] = { 0, 1, 2, 99, 100, 101, 1400, 2100 };
    static uint8_t noise[4096];
    struct rig *rig = *state;
    uint64_t chance = 1, count = 0, bytes = 0;
    struct traffic traffic = { 0 };

    for (size_t i = 0; i < sizeof noise; i++)
        noise[i] = (uint8_t)random_next(&chance);
    for (uint64_t round = 0; round < 200; round++) {
        struct tx_datagram parcels[100];
        size_t len = 0;

        /* Runs of one length, which are short in some rounds and long in others. */
        for (size_t i = 0; i < ARRAY_LEN(parcels); i++, count++, bytes += len) {
            if (random_next(&chance) % (1 + round % 40) == 0)
                len = lengths[random_next(&chance) % ARRAY_LEN(lengths)];
            parcels[i] = (struct tx_datagram){ .data = noise + i, .len = len, .traffic = &traffic };
            outbox_add_connected(&rig->outbox, rig->lanes[i % 2].fd, &parcels[i]);
        }
        outbox_flush(&rig->outbox);
        for (size_t i = 0; i < ARRAY_LEN(parcels); i++)
            expect_bytes(&rig->lanes[i % 2], parcels[i].data, parcels[i].len);
    }
    assert_int_equal(traffic.forwarded, count);
    assert_int_equal(traffic.forwarded_bytes, bytes);
}

static void a_gso_bundle_has_one_peer_and_one_source(void **state)
{
    struct rig *rig = *state;
    struct udp_socket listener;
    struct peer peers[2 * OUTBOX_BACKLOG];
    uint64_t chance = 2;
    struct error err;

    assert_true(udp_listen(&listener, &(struct addr){ .ip = ip_from_v4(INADDR_ANY) }, -1, &err));
    for (uint32_t i = 0; i < ARRAY_LEN(peers); i++) {
        struct lane *lane = &rig->lanes[random_next(&chance) % 2];
        uint32_t source = INADDR_LOOPBACK + (uint32_t)(random_next(&chance) % 2);

        peers[i] = (struct peer){ .addr = lane->receiver.bound,
                                  .local = { ip_from_v4(source), listener.bound.port } };
        outbox_add(&rig->outbox, &listener, &peers[i],
                   &(struct tx_datagram){
                       .data = (const uint8_t *)&i, .len = sizeof i, .traffic = &lane->traffic });
    }
    outbox_flush(&rig->outbox);
    for (uint32_t i = 0; i < ARRAY_LEN(peers); i++) {
        const struct lane *lane =
            &rig->lanes[peers[i].addr.port != rig->lanes->receiver.bound.port];
        struct sockaddr_in from = { 0 };
        socklen_t from_len = sizeof from;

        await(lane->receiver.fd, POLLIN);
        recvfrom(lane->receiver.fd, NULL, 0, MSG_PEEK, (struct sockaddr *)&from, &from_len);
        assert_int_equal(ntohl(from.sin_addr.s_addr), ip_to_v4(&peers[i].local.ip));
        expect_number(lane, i);
    }
    close(listener.fd);
}

static void a_refused_gso_bundle_goes_singly_and_other_sockets_keep_theirs(void **state)
{
    struct rig *rig = *state;
    struct lane *lane = &rig->lanes[0], *other = &rig->lanes[1];

    show_bundles(lane);
    show_bundles(other);
    switch_on(lane->fd, SOL_SOCKET, SO_NO_CHECK);
    for (uint32_t i = 0; i < OUTBOX_BACKLOG + 10; i++)
        add_number(rig, lane, i);
    send_numbers(rig, other, 2);
    expect_numbers(lane, OUTBOX_BACKLOG + 10);
    expect_bytes(other, (uint32_t[]){ 0, 1 }, 2 * sizeof(uint32_t));
    assert_int_equal(lane->traffic.forwarded, OUTBOX_BACKLOG + 10);
    assert_int_equal(lane->traffic.bounced, 0);
    assert_int_equal(traffic_dropped(&lane->traffic), 0);
}

static void send_a_backlog_after_a_bounce(struct rig *rig, struct lane *lane)
{
    const struct addr server = lane->receiver.bound;
    struct error err;

    close(lane->receiver.fd);
    send_numbers(rig, lane, 1);
    await(lane->fd, POLLERR);
    assert_true(udp_listen(&lane->receiver, &server, -1, &err));
    send_numbers(rig, lane, OUTBOX_BACKLOG);
    expect_numbers(lane, OUTBOX_BACKLOG);
    assert_int_equal(lane->traffic.bounced, 1);
    assert_int_equal(traffic_dropped(&lane->traffic), 0);
}

static void an_old_error_is_counted_and_eats_no_backlog(void **state)
{
    struct rig *rig = *state;

    send_a_backlog_after_a_bounce(rig, &rig->lanes[0]);
    switch_on(rig->lanes[1].fd, SOL_SOCKET, SO_NO_CHECK);
    send_a_backlog_after_a_bounce(rig, &rig->lanes[1]);
}

#define RIG_TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(each_socket_keeps_its_order_past_a_full_outbox),
        RIG_TEST(sockets_that_share_a_table_entry_keep_their_order),
        RIG_TEST(a_refused_datagram_is_counted_and_those_around_it_go),
        RIG_TEST(only_a_backlog_is_bundled),
        RIG_TEST(a_shorter_datagram_joins_only_a_run),
        RIG_TEST(a_gso_bundle_stays_within_the_kernels_limits),
        RIG_TEST(a_backlog_of_any_lengths_arrives_as_it_was_added),
        RIG_TEST(a_gso_bundle_has_one_peer_and_one_source),
        RIG_TEST(a_refused_gso_bundle_goes_singly_and_other_sockets_keep_theirs),
        RIG_TEST(an_old_error_is_counted_and_eats_no_backlog),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
