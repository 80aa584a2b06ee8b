#include "support/test.h"

#include "relay/outbox.h"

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
    const struct parcel parcel = { .data = (const uint8_t *)&number,
                                   .len = sizeof number,
                                   .traffic = &lane->traffic };

    outbox_add_connected(&rig->outbox, lane->fd, &parcel);
}

static void expect_number(const struct lane *lane, uint32_t expected)
{
    struct pollfd wanted = { .fd = lane->receiver.fd, .events = POLLIN };
    uint32_t number = 0;

    assert_int_equal(poll(&wanted, 1, 10000), 1);
    assert_int_equal(recv(lane->receiver.fd, &number, sizeof number, MSG_TRUNC), sizeof number);
    assert_int_equal(number, expected);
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
    outbox_add_connected(
        &rig->outbox, lane->fd,
        &(struct parcel){ .data = too_large, .len = sizeof too_large, .traffic = &lane->traffic });
    add_number(rig, lane, 2);
    outbox_flush(&rig->outbox);
    expect_number(lane, 1);
    expect_number(lane, 2);
    assert_int_equal(lane->traffic.forwarded, 2);
    assert_int_equal(lane->traffic.dropped[DROP_TOO_LARGE], 1);
    assert_int_equal(traffic_dropped(&lane->traffic), 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(each_socket_keeps_its_order_past_a_full_outbox, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(sockets_that_share_a_table_entry_keep_their_order, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(a_refused_datagram_is_counted_and_those_around_it_go,
                                        set_up, tear_down),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
