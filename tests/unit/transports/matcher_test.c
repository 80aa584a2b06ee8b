#include "support/test.h"

#include "transports/held/matcher.h"

/* The table's order is random, so each case has many pairs and is tried on many tables. */
enum { OTHER_PAIRS = 32, TABLES = 16 };
/* They only tell the sockets apart. */
enum { CLIENT_FD = -2, SERVER_FD = -3, TWIN_FD = -4 };
enum { SERVER_PORT = 1000, CLIENT_PORT = 2000, OTHER_PORTS = 3000 };

static struct addr loopback(uint32_t host, int port)
{
    return (struct addr){ ip_from_v4(INADDR_LOOPBACK + host), (uint16_t)port };
}

static void an_answer_crosses_once_though_another_socket_shares_its_port(void **state)
{
    const struct addr client = loopback(0, CLIENT_PORT);
    const struct addr server = loopback(1, SERVER_PORT);
    const struct addr twin = loopback(2, SERVER_PORT);

    for (int table = 0; table < TABLES; table++) {
        struct match question, of_twin, others[OTHER_PAIRS];
        struct matcher matcher;

        assert_true(matcher_init(&matcher));
        match_add(&matcher, &question, &(struct socket_ends){ CLIENT_FD, client, twin });
        match_note_sent(&matcher, &question, 0);
        match_add(&matcher, &of_twin, &(struct socket_ends){ TWIN_FD, twin, client });
        for (int i = 0; i < OTHER_PAIRS; i++)
            match_add(&matcher, &others[i],
                      &(struct socket_ends){ SERVER_FD, server, loopback(0, OTHER_PORTS + i) });
        assert_true(matcher_cross_at_far_end(
            &matcher, &(struct socket_ends){ SERVER_FD, server, client }, true, 0));
        matcher_fini(&matcher);
    }
}

static void a_broadcast_to_another_port_excuses_no_datagram_from_the_link(void **state)
{
    const struct addr client = loopback(0, CLIENT_PORT);
    const struct addr server = loopback(1, SERVER_PORT);

    for (int table = 0; table < TABLES; table++) {
        struct match to_twin, broadcasts[OTHER_PAIRS];
        struct matcher matcher;

        assert_true(matcher_init(&matcher));
        match_add(&matcher, &to_twin,
                  &(struct socket_ends){ CLIENT_FD, client, loopback(2, SERVER_PORT) });
        for (int i = 0; i < OTHER_PAIRS; i++) {
            struct addr all = { ip_from_v4(INADDR_BROADCAST), (uint16_t)(OTHER_PORTS + i) };

            match_add(&matcher, &broadcasts[i], &(struct socket_ends){ CLIENT_FD, client, all });
        }
        assert_false(matcher_cross_at_far_end(
            &matcher, &(struct socket_ends){ SERVER_FD, server, client }, false, 0));
        matcher_fini(&matcher);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_answer_crosses_once_though_another_socket_shares_its_port),
        cmocka_unit_test(a_broadcast_to_another_port_excuses_no_datagram_from_the_link),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
