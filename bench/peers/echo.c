/* The server: `echo DIALECT ADDRESS [DEVICE]` answers each datagram until a signal ends it. */
#include "base/table.h"
#include "peers/dialect.h"

#include <stdalign.h>
#include <stdio.h>
#include <stdlib.h>

/* Further senders get no answer. */
enum { SENDERS_MAX = 65536 };

struct sender {
    struct table_node node;
    struct addr addr;
    alignas(max_align_t) uint8_t state[];
};

static void *state_of(struct table *senders, const struct addr *addr, size_t state_size)
{
    struct sender *sender = table_find(senders, addr);

    if (sender)
        return sender->state;
    if (senders->count == SENDERS_MAX || !(sender = calloc(1, sizeof(*sender) + state_size)))
        return NULL;
    sender->addr = *addr;
    table_insert(senders, sender);
    return sender->state;
}

static _Noreturn void serve(struct port *port, const struct dialect *dialect, struct table *senders)
{
    for (;;) {
        struct arrival in[PORT_BATCH];
        size_t count = port_receive(port, true, in);

        for (size_t i = 0; i < count; i++) {
            void *state = NULL;

            if (dialect->server_has_state &&
                !(state = state_of(senders, &in[i].from, dialect->state_size)))
                continue;
            dialect->answer(state, &in[i], &(struct path){ port, 0, in[i].from });
        }
        port_flush(port);
    }
}

int main(int argc, char **argv)
{
    struct error err = { "usage: echo DIALECT ADDRESS:PORT [DEVICE]" };
    const struct dialect *dialect = NULL;
    struct port *port = NULL;
    struct table senders;
    struct addr local;

    if ((argc == 3 || argc == 4) && (dialect = dialect_find(argv[1], &err)) &&
        addr_parse(argv[2], &local, &err) &&
        (port = port_new(&local, argv[3], dialect->server_options, &err))) {
        if (TABLE_INIT(&senders, struct sender, node, addr))
            serve(port, dialect, &senders);
        error_no_memory(&err);
    }
    fprintf(stderr, "echo: %s\n", err.text);
    port_free(port);
    return 1;
}
