/*
 * Senders who never finish DDNet's handshake: `strangers OWN TARGET DEVICE`. Each datagram comes
 * from another address of 10.0.0.0/8, in a frame for the device's own hardware address, so that
 * only a veth pair made for the purpose carries it. It takes commands as `load` does.
 *
 *     bursts COUNT MS  sends CONNECTs, COUNT at a time. The last of each burst is from OWN, and the
 *                      next burst waits for its answer, so that no queue overflows.
 *     blind COUNT MS   the same without waiting
 *     pace RATE MS     RATE handshakes a second, with queries and garbage on top. It ends early if
 *                      the standard input is closed.
 */
#include "base/clock.h"
#include "base/random.h"
#include "games/ddnet/listing/info.h"
#include "peers/channel.h"
#include "peers/order.h"
#include "peers/port.h"

#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

enum { FORGED_NETWORK = 0x0a000000, FORGED_MASK = 0x00ffffff };
/* Odd, so that no address comes twice before all have come. */
enum { FORGED_STRIDE = 0x9e3779 };
enum { SIXUP_REQUEST_BYTES = 520, GARBAGE_BYTES_MAX = 200 };
/* With every this many handshakes go a query and a piece of garbage. */
enum { HANDSHAKES_A_GROUP = 8 };
#define PACE_STEP_NS (100 * NS_PER_US)
#define BURST_PATIENCE_NS (250 * NS_PER_MS)

struct strangers {
    struct port *port;
    struct addr target;
    uint32_t forged;
    uint64_t random;
    uint64_t handshakes;
};

static struct writer *draft_forged(struct strangers *strangers)
{
    uint32_t source = FORGED_NETWORK | (++strangers->forged * FORGED_STRIDE & FORGED_MASK);

    return port_draft(&(struct path){ strangers->port, source, strangers->target });
}

static void write_sixup_request(struct writer *out, uint32_t token)
{
    static const uint8_t head[] = { 0x04, 0, 0, 0xff, 0xff, 0xff, 0xff, 0x05 };
    static const uint8_t padding[SIXUP_REQUEST_BYTES - sizeof(head) - DDNET_TOKEN_BYTES];

    writer_bytes(out, head, sizeof(head));
    writer_be32(out, token);
    writer_bytes(out, padding, sizeof(padding));
}

/* Half of it guesses a token, and half is noise. */
static void write_garbage(struct writer *out, uint64_t *random)
{
    uint64_t dice = random_next(random);

    if (dice & 1) {
        ddnet_control_write(out, &ddnet_wire_06, DDNET_ACCEPT, 0, NULL, (uint32_t)(dice >> 32));
        return;
    }
    for (uint64_t left = (dice >> 1) % GARBAGE_BYTES_MAX / 4 + 1; left > 0; left--)
        writer_be32(out, (uint32_t)random_next(random));
}

static void send_mixed(struct strangers *strangers)
{
    uint64_t place = strangers->handshakes++ % HANDSHAKES_A_GROUP;
    uint32_t token = (uint32_t)random_next(&strangers->random);

    if (place % 4 == 3)
        write_sixup_request(draft_forged(strangers), token);
    else
        write_handshake(draft_forged(strangers), DDNET_CONNECT, UINT32_MAX);
    if (place == 0)
        ddnet_info_query_write(draft_forged(strangers), DDNET_INFO_EXTENDED, token >> 8);
    if (place == HANDSHAKES_A_GROUP / 2)
        write_garbage(draft_forged(strangers), &strangers->random);
}

/* Returns false if the standard input has been closed. */
static bool pause_for(uint64_t ns)
{
    struct timespec left = { (time_t)(ns / NS_PER_S), (long)(ns % NS_PER_S) };

    return ppoll(&(struct pollfd){ .fd = STDIN_FILENO }, 1, &left, NULL) <= 0;
}

static void run_pace(struct strangers *strangers, uint64_t rate, uint64_t duration_ns)
{
    uint64_t began_ns = clock_now_ns(), due = 0, elapsed_ns;

    while (pause_for(strangers->handshakes < due ? 0 : PACE_STEP_NS) &&
           (elapsed_ns = clock_now_ns() - began_ns) < duration_ns) {
        due = elapsed_ns * rate / NS_PER_S;
        for (size_t i = 0; i < PORT_BATCH && strangers->handshakes < due; i++)
            send_mixed(strangers);
        port_flush(strangers->port);
    }
}

static void send_burst(struct strangers *strangers, uint64_t count)
{
    struct path own = { strangers->port, 0, strangers->target };

    for (uint64_t i = 1; i <= count; i++)
        write_handshake(i < count ? draft_forged(strangers) : port_draft(&own), DDNET_CONNECT,
                        UINT32_MAX);
    port_flush(strangers->port);
    strangers->handshakes += count;
}

static void run_bursts(struct strangers *strangers, uint64_t count, uint64_t duration_ns)
{
    struct arrival in[PORT_BATCH];

    for (uint64_t end_ns = clock_now_ns() + duration_ns; clock_now_ns() < end_ns;) {
        send_burst(strangers, count);
        port_wait(strangers->port, clock_now_ns() + BURST_PATIENCE_NS);
        port_receive(strangers->port, false, in);
    }
}

static void run_blind(struct strangers *strangers, uint64_t count, uint64_t duration_ns)
{
    for (uint64_t end_ns = clock_now_ns() + duration_ns; clock_now_ns() < end_ns;)
        send_burst(strangers, count);
}

static const struct {
    const char *name;
    void (*run)(struct strangers *strangers, uint64_t amount, uint64_t duration_ns);
} commands[] = {
    { "bursts", run_bursts },
    { "blind", run_blind },
    { "pace", run_pace },
};

static bool obey(struct strangers *strangers, const struct peer_order *order, struct error *err)
{
    for (size_t i = 0; i < ARRAY_LEN(commands); i++) {
        uint64_t began_ns = clock_now_ns();

        if (strcmp(order->name, commands[i].name) != 0)
            continue;
        strangers->handshakes = 0;
        commands[i].run(strangers, order->amount, order->duration_ns);
        printf("{\"handshakes\":%" PRIu64 ",\"elapsed_ns\":%" PRIu64 "}\n", strangers->handshakes,
               clock_now_ns() - began_ns);
        fflush(stdout);
        return true;
    }
    return error_set(err, "unknown command \"%s\" (use bursts, blind or pace)", order->name);
}

static bool run(struct strangers *strangers, char **argv, struct error *err)
{
    char line[ORDER_LINE_MAX];
    struct peer_order order;
    struct addr own;

    if (!addr_parse(argv[1], &own, err) || !addr_parse(argv[2], &strangers->target, err) ||
        !(strangers->port = port_new(&own, argv[3], 0, err)))
        return false;
    /* The default slack is half a step. */
    prctl(PR_SET_TIMERSLACK, 1UL);
    while (fgets(line, sizeof(line), stdin))
        if (!peer_order_parse(line, &order, err) || !obey(strangers, &order, err))
            return false;
    return true;
}

int main(int argc, char **argv)
{
    struct strangers strangers = { 0 };
    struct error err = { "usage: strangers OWN:PORT TARGET:PORT DEVICE" };
    bool ok = argc == 4 && run(&strangers, argv, &err);

    if (!ok)
        fprintf(stderr, "strangers: %s\n", err.text);
    port_free(strangers.port);
    return ok ? 0 : 1;
}
