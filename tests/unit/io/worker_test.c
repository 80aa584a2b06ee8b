#include "io/worker.h"
#include "support/test.h"

#include <unistd.h>

struct witness {
    struct after_send after_send;
    struct traffic traffic;
    uint64_t forwarded_by_then;
    int runs;
};

static void note_run(struct after_send *after_send)
{
    struct witness *witness = CONTAINER_OF(after_send, struct witness, after_send);

    witness->forwarded_by_then = witness->traffic.forwarded;
    witness->runs++;
}

static void after_send_runs_once_when_the_datagrams_have_left(void **state)
{
    struct worker *worker = worker_new_manual(0);
    struct witness witness = { .after_send.run = note_run };
    struct tx_datagram datagram = { .data = (const uint8_t *)"x",
                                    .len = 1,
                                    .traffic = &witness.traffic };
    int pair[2];

    assert_int_equal(socketpair(AF_UNIX, SOCK_DGRAM, 0, pair), 0);
    worker_after_send(worker, &witness.after_send);
    outbox_add_connected(&worker->outbox, pair[0], &datagram);
    worker_after_send(worker, &witness.after_send);
    worker_advance(worker, 1);
    worker_advance(worker, 2);
    assert_int_equal(witness.runs, 1);
    assert_int_equal(witness.forwarded_by_then, 1);
    close(pair[0]);
    close(pair[1]);
    worker_free(worker);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(after_send_runs_once_when_the_datagrams_have_left),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
