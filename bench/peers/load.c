/*
 * The clients: `load DIALECT FIRST_CLIENT TARGET [DEVICE]`. Each has the address after the one
 * before. It obeys one line of its standard input at a time, and answers with a line of JSON once
 * the last reply is in. Between commands nothing is in flight, so counters read then are exact.
 *
 *     open COUNT MS    adds clients, and gives up after MS without a welcome
 *     pace RATE MS     sends RATE requests a second in all, whatever comes back
 *     flood WINDOW MS  keeps WINDOW requests in flight
 *     turns COUNT MS   sends COUNT requests, waits for their replies, and starts again
 */
#include "base/clock.h"
#include "peers/dialect.h"
#include "peers/order.h"
#include "peers/samples.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>

enum { CLIENTS_MAX = 60000, OPEN_WINDOW = 64 };
/* A prime above CLIENTS_MAX: turns reach every client, but not in the order they lie in memory. */
enum { TURN_STRIDE = 1000003 };
/* Requests that fall due within one step leave together. */
#define PACE_STEP_NS (100 * NS_PER_US)
/* After this long without a reply, what is still in flight is lost. */
#define PATIENCE_NS (2 * NS_PER_S)

struct tally {
    uint64_t sent;
    uint64_t answered;
    uint64_t rewritten;
    uint64_t vital;
    uint64_t datagrams_sent_before;
    uint64_t bytes_sent_before;
    uint64_t bytes_received;
    uint64_t began_ns;
    uint64_t last_sent_ns;
    uint64_t last_answered_ns;
};

struct load {
    const struct dialect *dialect;
    struct port *port;
    struct addr target;
    uint32_t first_address;
    uint32_t clients;
    uint8_t *states;
    uint64_t turn;
    bool timed;
    struct tally tally;
    struct samples round_trips;
    struct samples one_ways;
};

static void *state_of(struct load *load, uint32_t client)
{
    return load->states + client * load->dialect->state_size;
}

static struct path path_of(const struct load *load, uint32_t client)
{
    return (struct path){ load->port, load->first_address + client, load->target };
}

static void send_requests(struct load *load, uint64_t count)
{
    uint64_t unix_ns = clock_unix_ns();

    if (count == 0)
        return;
    for (uint64_t i = 0; i < count; i++) {
        uint32_t client = (uint32_t)(load->turn++ * TURN_STRIDE % load->clients);
        struct path path = path_of(load, client);

        load->dialect->request(state_of(load, client), unix_ns, port_draft(&path));
    }
    port_flush(load->port);
    load->tally.sent += count;
    load->tally.last_sent_ns = clock_now_ns();
}

static void count_answer(struct load *load, const struct hearing *heard, uint64_t unix_ns)
{
    load->tally.answered++;
    load->tally.rewritten += heard->rewritten;
    load->tally.vital += heard->vital;
    if (!load->timed || heard->kind != HEARD_REPLY)
        return;
    samples_add(&load->round_trips, unix_ns - heard->sent_unix_ns);
    if (heard->arrived_unix_ns)
        samples_add(&load->one_ways, heard->arrived_unix_ns - heard->sent_unix_ns);
}

/* Takes one batch, and returns whether there was any. */
static bool receive(struct load *load)
{
    struct arrival in[PORT_BATCH];
    size_t count = port_receive(load->port, false, in);
    uint64_t unix_ns = clock_unix_ns();
    uint64_t answered_before = load->tally.answered;

    for (size_t i = 0; i < count; i++) {
        uint32_t client = in[i].to - load->first_address;
        struct path path = path_of(load, client);
        struct hearing heard;

        if (client >= load->clients || !addr_equal(&in[i].from, &load->target))
            continue;
        load->tally.bytes_received += in[i].len;
        heard = load->dialect->hear(state_of(load, client), &in[i], &path);
        if (heard.kind != HEARD_OTHER)
            count_answer(load, &heard, unix_ns);
    }
    port_flush(load->port);
    if (load->tally.answered > answered_before)
        load->tally.last_answered_ns = clock_now_ns();
    return count > 0;
}

/* Returns false once nothing has been sent or answered for so long. */
static bool receive_within(struct load *load, uint64_t patience_ns)
{
    uint64_t deadline_ns =
        MAX(load->tally.last_sent_ns, load->tally.last_answered_ns) + patience_ns;

    port_wait(load->port, deadline_ns);
    return receive(load) || clock_now_ns() < deadline_ns;
}

static uint64_t in_flight(const struct load *load)
{
    return load->tally.sent - MIN(load->tally.answered, load->tally.sent);
}

static void drain(struct load *load)
{
    while (in_flight(load) > 0 && receive_within(load, PATIENCE_NS))
        continue;
}

static bool run_open(struct load *load, uint64_t count, uint64_t patience_ns, struct error *err)
{
    if (count > CLIENTS_MAX - load->clients)
        return error_set(err, "at most %d clients can be open", CLIENTS_MAX);
    do {
        for (; load->tally.sent < count && in_flight(load) < OPEN_WINDOW; load->tally.sent++) {
            uint32_t client = load->clients++;
            struct path path = path_of(load, client);

            load->dialect->greet(state_of(load, client), client, port_draft(&path));
            load->tally.last_sent_ns = clock_now_ns();
        }
        port_flush(load->port);
    } while (load->tally.answered < count && receive_within(load, patience_ns));
    return true;
}

static bool run_pace(struct load *load, uint64_t rate, uint64_t duration_ns, struct error *err)
{
    uint64_t total = MAX(rate * duration_ns / NS_PER_S, 1);
    uint64_t next_ns = load->tally.began_ns;

    if (load->clients == 0)
        return error_set(err, "no client is open");
    while (load->tally.sent < total) {
        uint64_t now_ns = clock_now_ns();

        if (now_ns >= next_ns) {
            uint64_t due = MIN((now_ns - load->tally.began_ns) * rate / NS_PER_S + 1, total);

            /* After a stall it catches up a batch at a time, and reads replies in between. */
            send_requests(load, MIN(due - load->tally.sent, PORT_BATCH));
            next_ns = load->tally.began_ns + (load->tally.sent * NS_PER_S + rate - 1) / rate;
            if (load->tally.sent == due)
                next_ns = MAX(next_ns, now_ns + PACE_STEP_NS);
        }
        port_wait(load->port, next_ns);
        receive(load);
    }
    drain(load);
    return true;
}

static bool run_flood(struct load *load, uint64_t window, uint64_t duration_ns, struct error *err)
{
    uint64_t end_ns = load->tally.began_ns + duration_ns;

    if (load->clients == 0)
        return error_set(err, "no client is open");
    do {
        send_requests(load, MIN(window - in_flight(load), PORT_BATCH));
        if (!receive(load) && in_flight(load) == window)
            port_wait(load->port, end_ns);
    } while (clock_now_ns() < end_ns);
    drain(load);
    return true;
}

/* As in a game, no client has two requests in flight, so none overtakes another of its own. */
static bool run_turns(struct load *load, uint64_t count, uint64_t duration_ns, struct error *err)
{
    uint64_t end_ns = load->tally.began_ns + duration_ns;

    if (count > load->clients)
        return error_set(err, "only %" PRIu32 " clients are open", load->clients);
    do {
        send_requests(load, count);
        drain(load);
    } while (in_flight(load) == 0 && clock_now_ns() < end_ns);
    return true;
}

static const struct {
    const char *name;
    bool (*run)(struct load *load, uint64_t amount, uint64_t duration_ns, struct error *err);
    bool timed;
} commands[] = {
    { "open", run_open, false },
    { "pace", run_pace, true },
    { "flood", run_flood, false },
    { "turns", run_turns, false },
};

static void report(struct load *load)
{
    const struct tally *tally = &load->tally;

    printf("{\"sent\":%" PRIu64 ",\"answered\":%" PRIu64 ",\"rewritten\":%" PRIu64
           ",\"bytes_sent\":%" PRIu64 ",\"bytes_received\":%" PRIu64 ",\"sending_ns\":%" PRIu64
           ",\"elapsed_ns\":%" PRIu64 ",",
           tally->sent, tally->answered, tally->rewritten,
           port_bytes_sent(load->port) - tally->bytes_sent_before, tally->bytes_received,
           tally->last_sent_ns - tally->began_ns, tally->last_answered_ns - tally->began_ns);
    printf("\"vital\":%" PRIu64 ",\"datagrams_sent\":%" PRIu64 ",", tally->vital,
           port_datagrams_sent(load->port) - tally->datagrams_sent_before);
    samples_print(&load->round_trips, "round_trip");
    printf(",");
    samples_print(&load->one_ways, "one_way");
    printf("}\n");
    fflush(stdout);
}

static bool obey(struct load *load, const struct peer_order *order, struct error *err)
{
    for (size_t i = 0; i < ARRAY_LEN(commands); i++) {
        uint64_t now_ns = clock_now_ns();

        if (strcmp(order->name, commands[i].name) != 0)
            continue;
        load->timed = commands[i].timed;
        load->tally = (struct tally){
            .datagrams_sent_before = port_datagrams_sent(load->port),
            .bytes_sent_before = port_bytes_sent(load->port),
            .began_ns = now_ns,
            .last_sent_ns = now_ns,
            .last_answered_ns = now_ns,
        };
        return commands[i].run(load, order->amount, order->duration_ns, err);
    }
    return error_set(err, "unknown command \"%s\" (use open, pace, flood or turns)", order->name);
}

static bool run(struct load *load, char **argv, struct error *err)
{
    struct addr local;
    char line[ORDER_LINE_MAX];
    struct peer_order order;

    if (!(load->dialect = dialect_find(argv[1], err)) || !addr_parse(argv[2], &local, err) ||
        !addr_parse(argv[3], &load->target, err))
        return false;
    load->first_address = ip_to_v4(&local.ip);
    local.ip = ip_from_v4(INADDR_ANY);
    if (!(load->port = port_new(&local, argv[4], PORT_ADDRESSES, err)))
        return false;
    if (!(load->states = calloc(CLIENTS_MAX, load->dialect->state_size)))
        return error_no_memory(err);
    /* The default slack is half a step. */
    prctl(PR_SET_TIMERSLACK, 1UL);
    while (fgets(line, sizeof(line), stdin)) {
        if (!peer_order_parse(line, &order, err) || !obey(load, &order, err))
            return false;
        report(load);
    }
    return true;
}

int main(int argc, char **argv)
{
    static struct load load;
    struct error err = { "usage: load DIALECT FIRST_CLIENT:PORT TARGET:PORT [DEVICE]" };
    bool ok = (argc == 4 || argc == 5) && run(&load, argv, &err);

    if (!ok)
        fprintf(stderr, "load: %s\n", err.text);
    free(load.states);
    port_free(load.port);
    return ok ? 0 : 1;
}
