#include "cli/demo/traffic.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/loop.h"
#include "io/udp.h"

#include <stdlib.h>
#include <string.h>

enum { PROBES_KEPT = 1024, PACKETS_PER_PING = 5, READS_PER_TURN = 256 };

/* It never leaves this process, so its layout need not be fixed. */
struct probe {
    uint64_t player;
    uint64_t ping; /* The number of the upward probe that this is, or answers. */
    uint64_t number;
    uint64_t sent_ns;
};

/* Sent three times over, so that a flipped bit is both seen and outvoted. */
struct payload {
    uint8_t copies[3][sizeof(struct probe)];
};

struct sent_probe {
    uint64_t sent_ns;
    uint64_t round_trip_ns; /* 0 until answered. */
    bool arrived;
};

/* One player in one direction. */
struct lane {
    uint64_t sent;
    uint64_t highest_arrived;
    struct sent_probe probes[PROBES_KEPT]; /* A ring, by number. */
};

/* A socket, and the direction of what arrives on it. */
struct end {
    struct demo_traffic *traffic;
    enum direction direction;
    int fd;
    struct event *readable;
};

struct demo_traffic {
    struct end server;
    struct end players[DEMO_PLAYERS];
    struct addr relay;
    struct event *timer;
    size_t turn;
    struct lane lanes[DIRECTIONS][DEMO_PLAYERS];
    struct demo_measure measures[DIRECTIONS];
    uint64_t since_ns[DIRECTIONS];
};

/* NULL if it was never sent, or too long ago. */
static const struct sent_probe *find_probe(const struct lane *lane, uint64_t number)
{
    return number < lane->sent && lane->sent - number <= PROBES_KEPT
               ? &lane->probes[number % PROBES_KEPT]
               : NULL;
}

static void send_probe(struct end *end, size_t player, uint64_t ping, const struct addr *to)
{
    enum direction direction = direction_reverse(end->direction);
    struct lane *lane = &end->traffic->lanes[direction][player];
    struct probe probe = { player, ping, lane->sent, clock_now_ns() };
    union socket_addr address;
    socklen_t address_len = addr_to_socket(to, addr_family(to), &address);
    struct payload payload;

    for (size_t i = 0; i < ARRAY_LEN(payload.copies); i++)
        memcpy(payload.copies[i], &probe, sizeof probe);
    if (sendto(end->fd, &payload, sizeof payload, 0, &address.any, address_len) < 0)
        return;
    lane->probes[lane->sent++ % PROBES_KEPT] = (struct sent_probe){ .sent_ns = probe.sent_ns };
    end->traffic->measures[direction].sent++;
}

/* Returns whether the copies differed. */
static bool vote(const struct payload *payload, struct probe *probe)
{
    uint8_t bytes[sizeof *probe];
    bool differed = false;

    for (size_t i = 0; i < sizeof bytes; i++) {
        uint8_t a = payload->copies[0][i];
        uint8_t b = payload->copies[1][i];
        uint8_t c = payload->copies[2][i];

        bytes[i] = a == b ? a : c;
        differed = differed || a != b || b != c;
    }
    memcpy(probe, bytes, sizeof bytes);
    return differed;
}

/* Returns false for a second copy. */
static bool count_arrival(struct demo_traffic *traffic, enum direction direction,
                          const struct probe *probe, bool corrupted)
{
    struct lane *lane = &traffic->lanes[direction][probe->player];
    const struct sent_probe *sent = find_probe(lane, probe->number);
    struct demo_measure stale = { 0 };
    struct demo_measure *measure =
        probe->sent_ns < traffic->since_ns[direction] ? &stale : &traffic->measures[direction];
    uint64_t delay_ns = clock_now_ns() - probe->sent_ns;
    double delay_ms = (double)delay_ns / NS_PER_MS;

    /* Copies count here too, or only the quicker of each pair would. */
    measure->delay_sum_ms += delay_ms;
    measure->delay_squares += delay_ms * delay_ms;
    measure->delay_max_ns = MAX(measure->delay_max_ns, delay_ns);
    if (sent && sent->arrived) {
        measure->duplicates++;
        return false;
    }
    if (sent)
        lane->probes[probe->number % PROBES_KEPT].arrived = true;
    measure->arrived++;
    measure->corrupted += corrupted;
    measure->overtaken += probe->number < lane->highest_arrived;
    lane->highest_arrived = MAX(lane->highest_arrived, probe->number);
    return true;
}

static void take_payload(struct end *end, const struct payload *payload, const struct addr *from)
{
    struct probe probe;
    bool corrupted = vote(payload, &probe);
    struct lane *up;

    if (probe.player >= DEMO_PLAYERS ||
        !count_arrival(end->traffic, end->direction, &probe, corrupted))
        return;
    up = &end->traffic->lanes[UP][probe.player];
    if (end->direction == UP) {
        send_probe(end, probe.player, probe.number, from);
    } else if (find_probe(up, probe.ping)) {
        struct sent_probe *ping = &up->probes[probe.ping % PROBES_KEPT];

        ping->round_trip_ns = clock_now_ns() - ping->sent_ns;
    }
}

static void end_read(struct end *end)
{
    for (size_t i = 0; i < READS_PER_TURN; i++) {
        struct payload payload;
        union socket_addr address;
        socklen_t address_len = sizeof address;
        ssize_t len =
            recvfrom(end->fd, &payload, sizeof payload, MSG_TRUNC, &address.any, &address_len);
        struct addr from;

        if (len < 0)
            return;
        from = addr_from_socket(&address.any);
        if (len == sizeof payload)
            take_payload(end, &payload, &from);
    }
}

static void on_readable(LOOP_ARG)
{
    end_read(arg);
}

/* The players take turns, as if each had a clock of its own. */
static void on_turn(LOOP_ARG)
{
    struct demo_traffic *traffic = arg;
    size_t player = traffic->turn++ % DEMO_PLAYERS;

    send_probe(&traffic->players[player], player, traffic->lanes[UP][player].sent, &traffic->relay);
}

/* Binds to a free port of this address, and fills that in. */
static bool end_open(struct end *end, struct addr *local, struct error *err)
{
    end->fd = socket(addr_family(local), SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (end->fd < 0 || !udp_bind(end->fd, local, false))
        return error_errno(err, "cannot open a socket on %s for the demo",
                           ip_text(&local->ip).text);
    *local = udp_local_addr(end->fd);
    return true;
}

static bool end_watch(struct end *end, struct event_base *base, struct error *err)
{
    end->readable = event_new(base, end->fd, EV_READ | EV_PERSIST, on_readable, end);
    return event_add(end->readable, NULL) == 0 || error_no_memory(err);
}

struct demo_traffic *demo_traffic_new(struct addr *server, struct error *err)
{
    struct demo_traffic *traffic = calloc_or_error(sizeof *traffic, err);

    if (!traffic)
        return NULL;
    traffic->server = (struct end){ traffic, UP, -1 };
    for (size_t i = 0; i < DEMO_PLAYERS; i++)
        traffic->players[i] = (struct end){ traffic, DOWN, -1 };
    *server = (struct addr){ .ip = ip_from_v4(INADDR_LOOPBACK) };
    if (!end_open(&traffic->server, server, err)) {
        demo_traffic_free(traffic);
        return NULL;
    }
    return traffic;
}

void demo_traffic_free(struct demo_traffic *traffic)
{
    if (!traffic)
        return;
    fd_close(&traffic->server.fd);
    for (size_t i = 0; i < DEMO_PLAYERS; i++)
        fd_close(&traffic->players[i].fd);
    free(traffic);
}

bool demo_traffic_start(struct demo_traffic *traffic, struct event_base *base,
                        const struct addr *relay, struct error *err)
{
    traffic->relay = *relay;
    if (ip_is_any(&relay->ip))
        traffic->relay.ip = ip_from_v4(INADDR_LOOPBACK);
    for (size_t i = 0; i < DEMO_PLAYERS; i++)
        if (!end_open(&traffic->players[i], &(struct addr){ .ip = traffic->relay.ip }, err) ||
            !end_watch(&traffic->players[i], base, err))
            return false;
    traffic->timer = event_new(base, -1, EV_PERSIST, on_turn, traffic);
    loop_after(traffic->timer, NS_PER_S / DEMO_PACKETS_PER_S / DEMO_PLAYERS);
    return end_watch(&traffic->server, base, err);
}

void demo_traffic_stop(struct demo_traffic *traffic)
{
    loop_drop(&traffic->timer);
    loop_drop(&traffic->server.readable);
    for (size_t i = 0; i < DEMO_PLAYERS; i++)
        loop_drop(&traffic->players[i].readable);
}

void demo_traffic_reset(struct demo_traffic *traffic, enum direction direction)
{
    traffic->measures[direction] = (struct demo_measure){ 0 };
    traffic->since_ns[direction] = clock_now_ns();
}

struct demo_measure demo_traffic_measure(struct demo_traffic *traffic, enum direction direction,
                                         uint64_t loss_timeout_ns)
{
    uint64_t now_ns = clock_now_ns();
    struct demo_measure measure;

    /* What waits in a socket is not lost. */
    end_read(&traffic->server);
    for (size_t player = 0; player < DEMO_PLAYERS; player++)
        end_read(&traffic->players[player]);

    measure = traffic->measures[direction];
    measure.settled = measure.sent;
    measure.lost = measure.sent - MIN(measure.arrived, measure.sent);
    loss_timeout_ns = MAX(loss_timeout_ns, measure.delay_max_ns);
    for (size_t player = 0; player < DEMO_PLAYERS; player++) {
        const struct lane *lane = &traffic->lanes[direction][player];
        const struct sent_probe *probe;

        for (uint64_t number = lane->sent - 1; (probe = find_probe(lane, number)); number--) {
            if (probe->sent_ns < traffic->since_ns[direction] ||
                probe->sent_ns + loss_timeout_ns < now_ns)
                break;
            measure.settled--;
            measure.lost -= !probe->arrived && measure.lost > 0;
        }
    }
    return measure;
}

void demo_traffic_pings(const struct demo_traffic *traffic, size_t player, uint64_t loss_timeout_ns,
                        struct demo_ping pings[DEMO_PINGS_SHOWN])
{
    const struct lane *lane = &traffic->lanes[UP][player];
    uint64_t samples = lane->sent / PACKETS_PER_PING;
    uint64_t first = samples - MIN(samples, DEMO_PINGS_SHOWN);
    uint64_t now_ns = clock_now_ns();

    for (size_t i = 0; i < DEMO_PINGS_SHOWN; i++) {
        const struct sent_probe *probe = find_probe(lane, (first + i) * PACKETS_PER_PING);

        pings[i] = (struct demo_ping){ PING_NONE };
        if (probe && probe->round_trip_ns)
            pings[i] = (struct demo_ping){ PING_ANSWERED, probe->round_trip_ns };
        else if (probe && probe->sent_ns + loss_timeout_ns < now_ns)
            pings[i].state = PING_LOST;
    }
}
