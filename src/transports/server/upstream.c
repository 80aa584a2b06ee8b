#include "transports/server/upstream.h"

#include "base/file.h"
#include "base/log.h"
#include "base/saved.h"
#include "engine/events.h"
#include "engine/links.h"
#include "engine/probing.h"
#include "transports/server/proxy_header.h"
#include "transports/server/sending.h"

#include <errno.h>
#include <sodium.h>
#include <string.h>

enum {
    /* Other programs hold some of the ports. */
    BIND_TRIES = 128,
    READ_BURST = 32,
    BACKLOG_CHECK_INTERVAL = 8,
    /* What a socket that is about to close may still hold. */
    LAST_READS = 64,
};

bool sources_init(struct sources *sources)
{
    pool_machine_key(sources->machine_key);
    return pool_table_init(&sources->mappings) && (sources->ports = ports_new_ephemeral());
}

void sources_fini(struct sources *sources)
{
    ports_free(sources->ports);
    pool_table_fini(&sources->mappings);
}

static struct sources *sources_of(const struct session *session)
{
    return session->shard->transport_shared;
}

struct upstream *upstream_of(const struct session *session)
{
    return (struct upstream *)session->socket;
}

/* Returns how many it read, or -1 with errno set. The session may be gone afterwards. */
static int read_replies(struct session *session, unsigned most)
{
    struct worker *worker = session->shard->worker;
    struct inbox *inbox = &worker->inbox;
    int count = inbox_read_connected(inbox, upstream_of(session)->watch.fd, most);

    if (count <= 0)
        return -1;
    worker_read_clock(worker);
    upstream_of(session)->answered = true;
    probing_heard(session->backend);
    for (int slot = 0; slot < count; slot++) {
        worker_note_arrival(worker, inbox_stamp(inbox, slot));
        engine_receive_down(session, inbox->slots[slot], inbox->lengths[slot], inbox->marks[slot]);
    }
    return count;
}

static void on_side(struct watch *watch)
{
    struct upstream *upstream = CONTAINER_OF(watch, struct upstream, side.watch);
    struct session *session = CONTAINER_OF(upstream, struct session, socket);
    struct worker *worker = session->shard->worker;
    struct inbox *inbox = &worker->inbox;
    int count = side_read(&upstream->side, session->shard);

    for (int slot = 0; slot < count; slot++) {
        if (!side_accepts(session->shard, slot))
            continue;
        upstream->answered = true;
        probing_heard(session->backend);
        worker_note_arrival(worker, inbox_stamp(inbox, slot));
        engine_receive_down(session, inbox->slots[slot], inbox->lengths[slot], inbox->marks[slot]);
    }
}

static void read_remaining(struct session *session)
{
    for (int i = 0; i < LAST_READS && upstream_of(session)->watch.fd >= 0; i++)
        if (read_replies(session, READ_BURST) < 0)
            break;
}

static void on_refused(struct session *session)
{
    session_collect(session);
    /* The error overtakes what the server said before it closed its port. */
    read_remaining(session);
    probing_refused(session->backend);
    /* A player is to be told, once the server turns out to be down. */
    if (session->view.trust == TRUST_PROVEN &&
        (session->shard->backend_count > 1 || session->shard->view.wants_watch))
        return;
    /* What is still in the link is the client's next datagram, and would only open it again. */
    if (!session->shard->protocol->outlives_refusal && links_queued(session, UP) == 0)
        engine_end_session(session, END_REFUSED, NULL);
}

/* Mostly one datagram waits, and asking for more would cost a failed read each time. */
static bool expects_burst(const struct session *session)
{
    const struct worker *worker = session->shard->worker;

    /* In an overloaded loop a backlog does not show in the next round, so look now and then. */
    return upstream_of(session)->in_burst ||
           upstream_of(session)->read_round + 1 == worker->round ||
           (worker->overloaded && session->counts[DOWN].received % BACKLOG_CHECK_INTERVAL == 0);
}

static void on_readable(struct watch *watch)
{
    struct session *session = CONTAINER_OF(watch, struct session, socket);
    struct upstream *upstream = upstream_of(session);
    const struct worker *worker = session->shard->worker;
    bool burst = expects_burst(session);
    int count;

    upstream->read_round = worker->round;
    upstream->may_have_overflowed |= burst || worker->overloaded;
    count = read_replies(session, burst ? READ_BURST : 1);
    upstream->in_burst = count > 1;
    if (count >= 0 || errno == EAGAIN)
        return;
    session->shard->traffic[UP].bounced++;
    if (errno == ECONNREFUSED) {
        on_refused(session);
    } else if (errno == EMSGSIZE) {
        session->path_narrowed = true;
        session_needs_changed(session);
    }
}

void upstream_count_overflow(struct session *session)
{
    struct upstream *upstream = upstream_of(session);
    uint32_t count;

    /* A buffer that overflowed was full, so it was read as a burst or by an overloaded loop. */
    if (!upstream->may_have_overflowed || upstream->watch.fd < 0)
        return;
    upstream->may_have_overflowed = false;
    count = udp_take_overflow(upstream->watch.fd, &upstream->overflow);
    shard_count_overflow(session->shard, DOWN, count);
    session->counts[DOWN].received += count;
    session->counts[DOWN].dropped += count;
}

static uint64_t port_owner(const struct session *session)
{
    uint64_t hash;

    crypto_shorthash((uint8_t *)&hash, (const uint8_t *)&session->view.peer,
                     sizeof session->view.peer, sources_of(session)->machine_key);
    return hash;
}

static enum drop bind_port(const struct session *session, int fd, struct addr *source,
                           uint64_t owner)
{
    struct ports *ports = sources_of(session)->ports;
    size_t tries = MIN(ports_free_count(ports), BIND_TRIES);

    while (tries-- > 0 && (source->port = ports_take(ports, owner))) {
        /* On the server's own port, a socket would talk to itself while the server is down. */
        bool usable = source->port != session->server.port;

        if (usable && udp_bind(fd, source, upstream_of(session)->mapping != NULL))
            return DROP_NONE;
        ports_return(ports, source->port, 0);
        if (usable && errno != EADDRINUSE && errno != EACCES)
            return DROP_UNREACHABLE;
    }
    return DROP_NO_SOCKET;
}

/* On success the caller holds *fd and the port of *source. */
static enum drop dial(const struct session *session, uint64_t owner, int *fd, struct addr *source)
{
    struct upstream *upstream = upstream_of(session);
    enum drop why = DROP_NO_SOCKET;

    *source = (struct addr){ 0 };
    if (upstream->mapping)
        source->ip = upstream->mapping->source;
    else if (ip_is_v4(&session->server.ip))
        source->ip = ip_from_v4(INADDR_ANY);
    *fd = udp_open(addr_family(&session->server));
    worker_want_arrivals(session->shard->worker, *fd);
    if (*fd >= 0 && *fd < session->shard->engine->descriptor_ceiling)
        why = bind_port(session, *fd, source, owner);
    if (why == DROP_NONE && !udp_connect(*fd, &session->server)) {
        ports_return(sources_of(session)->ports, source->port, owner);
        why = DROP_UNREACHABLE;
    }
    if (why != DROP_NONE)
        fd_close(fd);
    else if (!upstream->mapping)
        *source = udp_local_addr(*fd);
    return why;
}

static bool take_mapping(struct session *session)
{
    struct upstream *upstream = upstream_of(session);
    struct shard *shard = session->shard;
    const struct addr *client = &session->view.peer.addr;
    enum pool_news news;

    upstream->mapping =
        pool_take(&sources_of(session)->mappings, &session->backend->pool, &client->ip, &news);
    /* A pool of one only chooses the outgoing address, and is meant to be shared. */
    if (upstream->mapping && news != POOL_USUAL && pool_size(&session->backend->pool) > 1 &&
        shard_may_warn(shard))
        log_warn(news == POOL_MOVED ? "source address collision: the newcomer was moved to another"
                                    : "source pool is exhausted: the newcomer shares an address",
                 FIELD_ADDR("client", client),
                 FIELD_TEXT("source", ip_text(&upstream->mapping->source).text),
                 FIELD_TEXT("pool", cidr_text(&session->backend->pool.range).text),
                 FIELD_TEXT("route", shard->spec->name));
    return upstream->mapping != NULL;
}

static bool follow_spec(struct session *session)
{
    struct upstream *upstream = upstream_of(session);
    const struct route_spec *spec = session->shard->spec;

    if (!upstream->is_configured || upstream->tos != spec->dscp.tos ||
        upstream->dont_fragment != spec->dont_fragment)
        sending_configure(spec, upstream->watch.fd, addr_family(&session->server));
    upstream->is_configured = true;
    upstream->tos = spec->dscp.tos;
    upstream->dont_fragment = spec->dont_fragment;
    return side_follow_spec(&upstream->side, session->shard, upstream->watch.fd);
}

void upstream_update(struct session *session)
{
    if (session->connected && !follow_spec(session) && shard_may_warn(session->shard))
        log_warn("no socket for --replies-from: this session hears only its server",
                 FIELD_ADDR("client", &session->view.peer.addr),
                 FIELD_TEXT("route", session->shard->spec->name));
}

enum drop upstream_connect(struct session *session)
{
    struct upstream *upstream = upstream_of(session);
    struct shard *shard = session->shard;
    enum drop why;

    session->server = shard_server_for(session->backend, &session->view.peer);
    session->pooled = session->backend->pool.enabled;
    upstream->watch = (struct watch){ -1, on_readable };
    upstream->side.watch = (struct watch){ -1, on_side };
    if (session->pooled && !take_mapping(session))
        return DROP_NO_MEMORY;
    why = dial(session, port_owner(session), &upstream->watch.fd, &session->view.source);
    if (why == DROP_NONE &&
        !(worker_watch(shard->worker, &upstream->watch) && follow_spec(session)))
        why = DROP_NO_SOCKET;
    if (why == DROP_UNREACHABLE && shard_watches_servers(shard))
        probing_cut_off(session->backend);
    if (why != DROP_NONE)
        upstream_hang_up(session);
    return why;
}

static void close_socket(struct session *session, uint64_t owner)
{
    struct upstream *upstream = upstream_of(session);

    if (upstream->watch.fd < 0)
        return;
    upstream_count_overflow(session);
    side_close_counted(session->shard, &upstream->watch, &upstream->overflow);
    side_close_counted(session->shard, &upstream->side.watch, &upstream->side.overflow);
    if (!upstream->has_foreign_port)
        ports_return(sources_of(session)->ports, session->view.source.port, owner);
    upstream->has_foreign_port = upstream->is_configured = false;
}

void upstream_hang_up(struct session *session)
{
    /* From its old port, a client could carry on a connection that the protocol has lost. */
    bool keeps_port =
        !session->view.state || session->ending == END_REFUSED || session->ending == END_EVICTED;

    /* A server that reads only a port's first header would take the next session's for payload. */
    keeps_port &= session->shard->spec->proxy_protocol != PROXY_PROTOCOL_FIRST;
    close_socket(session, keeps_port ? port_owner(session) : 0);
    pool_return(&sources_of(session)->mappings, upstream_of(session)->mapping);
    upstream_of(session)->mapping = NULL;
}

void upstream_rebind(struct session *session)
{
    struct upstream *upstream = upstream_of(session);
    struct shard *shard = session->shard;
    struct addr source;
    int fd;

    session_needs_changed(session);
    read_remaining(session);
    if (session->state != SESSION_LIVE || dial(session, 0, &fd, &source) != DROP_NONE)
        return;
    close_socket(session, 0);
    upstream->watch.fd = fd;
    session->view.source = source;
    session->view.resume_state_changed = true;
    upstream->overflow = 0;
    upstream->answered = false;
    session->waiting_ns = 0;
    log_info("session rebound", FIELD_ADDR("client", &session->view.peer.addr),
             FIELD_ADDR("source", &source), FIELD_TEXT("route", shard->spec->name),
             FIELD_COUNT("id", session->view.id));
    if (!worker_watch(shard->worker, &upstream->watch) || !follow_spec(session))
        engine_end_session(session, END_EVICTED, drop_name(DROP_NO_SOCKET));
}

void upstream_rebind_address(struct session *session)
{
    struct upstream *upstream = upstream_of(session);
    struct pool_table *mappings = &sources_of(session)->mappings;
    struct pool_mapping *spare = upstream->mapping;
    struct pool_mapping *fresh = NULL;

    if (spare && !session_is_superseded(session))
        fresh = pool_take_another(mappings, &session->backend->pool, spare);
    if (!fresh)
        return;
    upstream->mapping = fresh;
    upstream_rebind(session);
    /* A session that has hung up meanwhile has returned the fresh one. */
    if (upstream->mapping && !ip_equal(&session->view.source.ip, &fresh->source)) {
        upstream->mapping = spare;
        spare = fresh;
    }
    pool_return(mappings, spare);
}

static bool bind_again(struct session *session)
{
    struct upstream *upstream = upstream_of(session);
    struct watch *watch = &upstream->watch;

    upstream->overflow = 0;
    upstream->is_configured = false;
    watch->fd = udp_open(addr_family(&session->server));
    worker_want_arrivals(session->shard->worker, watch->fd);
    if (watch->fd >= session->shard->engine->descriptor_ceiling)
        errno = EMFILE;
    else if (watch->fd >= 0 && udp_bind(watch->fd, &session->view.source, session->pooled) &&
             udp_connect(watch->fd, &session->server) &&
             worker_watch(session->shard->worker, watch))
        return true;
    fd_close(&watch->fd);
    log_warn("saved session dropped: its source cannot be bound again",
             FIELD_TEXT("error", strerror(errno)), FIELD_ADDR("client", &session->view.peer.addr),
             FIELD_ADDR("source", &session->view.source),
             FIELD_TEXT("route", session->shard->spec->name), FIELD_COUNT("id", session->view.id));
    return false;
}

static void keep_holder(struct session *session, uint32_t number, struct pool_holder *holder,
                        struct saved *saved)
{
    const struct pool_mapping *mapping = upstream_of(session)->mapping;

    if (saved_enter(saved, number, mapping != NULL)) {
        if (mapping)
            *holder = mapping->holder;
        saved_bytes(saved, 1, holder->source_prefix.bytes, sizeof holder->source_prefix.bytes);
        saved_bytes(saved, 2, holder->home.bytes, sizeof holder->home.bytes);
        saved_leave(saved);
    } else if (session->backend && session->backend->pool.enabled) {
        *holder = pool_holder_of(&session->backend->pool, &session->view.peer.addr.ip);
    }
}

bool upstream_keep(struct session *session, struct saved *saved)
{
    struct upstream *upstream = upstream_of(session);
    struct sources *sources = sources_of(session);
    const struct addr *source = &session->view.source;
    struct pool_holder holder = { 0 };

    if (saved->restoring)
        *upstream = (struct upstream){ .watch = { -1, on_readable },
                                       .side.watch = { -1, on_side },
                                       .answered = session->counts[DOWN].received > 0 };
    if (side_keep_watch(session->shard, &upstream->watch, 1, saved))
        side_keep(&upstream->side, session->shard, 2, saved);
    SAVED_UNSIGNED(saved, 3, upstream->overflow);
    SAVED_BOOL(saved, 4, upstream->answered);
    SAVED_BOOL(saved, 5, upstream->is_configured);
    SAVED_BOOL(saved, 6, upstream->dont_fragment);
    SAVED_UNSIGNED(saved, 7, upstream->tos);
    SAVED_BOOL(saved, 8, upstream->may_have_overflowed);
    keep_holder(session, 9, &holder, saved);
    if (!saved->restoring)
        return true;
    if (upstream->watch.fd < 0 && (saved->failed || !bind_again(session)))
        return false;
    upstream->has_foreign_port = !ports_claim(sources->ports, source->port);
    if (session->pooled &&
        !(upstream->mapping = pool_claim(&sources->mappings, &source->ip, &holder)))
        saved_fail_no_memory(saved);
    session->connected = true;
    upstream_update(session);
    return true;
}

static bool needs_header(enum proxy_protocol mode, bool answered,
                         const struct tx_datagram *datagram)
{
    if (mode != PROXY_PROTOCOL_FIRST || !answered)
        return mode != PROXY_PROTOCOL_OFF;

    struct reader r = reader_of(datagram->data, datagram->len);
    struct addr client;
    struct addr destination;

    /* A header of the client's own making would pass for ours, unless ours is in front of it. */
    return proxy_header_read(&r, &client, &destination) != PROXY_HEADER_NONE;
}

void upstream_send(struct shard *shard, int fd, const struct peer *peer, bool answered,
                   struct tx_datagram *datagram)
{
    uint8_t header[PROXY_HEADER_MAX];
    struct tx_datagram whole = *datagram;

    if (needs_header(shard->spec->proxy_protocol, answered, datagram)) {
        whole.header = header;
        whole.header_len = proxy_header_write(header, peer);
    }
    sending_mark(shard->spec, &whole);
    outbox_add_connected(&shard->worker->outbox, fd, &whole);
}
