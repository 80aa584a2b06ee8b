/* `midlane lab`. A session's peer holds the client as `addr` and the server as `local`. */
#include "transports/lab/lab.h"

#include "base/log.h"
#include "base/saved.h"
#include "engine/events.h"
#include "engine/links.h"
#include "engine/observe.h"
#include "envelope.h"
#include "transports/listener.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* The address that was asked for, and the other family's loopback. */
enum { MAIN, TWIN, LISTENERS };
/* A full table forgets whoever was heard from longest ago. */
enum { SENDERS_MAX = 16384 };

/* libmidlane believes an envelope only from the address that it writes to, so a lab on a wildcard
 * remembers which that is. */
struct sender {
    struct table_node node;
    struct list by_age;
    struct peer peer;
};

/* A session that has been rebound, by the pair as its server sees it. Sessions bound their number.
 */
struct alias {
    struct table_node node;
    struct peer pair;
    struct session *session;
};

struct shared_lab {
    struct listener listeners[LISTENERS];
    struct table senders;
    struct list senders_by_age;
    struct table aliases;
    unsigned aliases_made;
    char link_name[ENVELOPE_LINK_SIZE + 1]; /* Of the datagram at hand. */
};

static void remember(struct shared_lab *lab, const struct peer *peer)
{
    struct sender *sender = table_find(&lab->senders, &peer->addr);

    if (!sender) {
        if (lab->senders.count < SENDERS_MAX) {
            sender = calloc(1, sizeof *sender);
        } else {
            sender = CONTAINER_OF(list_first(&lab->senders_by_age), struct sender, by_age);
            table_remove(&lab->senders, sender);
        }
        if (!sender)
            return;
        sender->peer = *peer;
        table_insert(&lab->senders, sender);
    }
    sender->peer = *peer;
    list_remove(&sender->by_age);
    list_append(&lab->senders_by_age, &sender->by_age);
}

/* Returns its length, or 0 if there is none. */
static size_t read_envelope(const uint8_t *data, size_t len, struct addr *to, char *link_name)
{
    struct midlane_endpoint endpoint;
    size_t name_len = 0;

    if (len >= ENVELOPE_SIZE + ENVELOPE_LINK_SIZE &&
        midlane_envelope_read(data, len, ENVELOPE_TO_BY_LINK, &endpoint))
        name_len = ENVELOPE_LINK_SIZE;
    else if (!midlane_envelope_read(data, len, ENVELOPE_TO, &endpoint))
        return 0;
    memcpy(link_name, data + ENVELOPE_SIZE, name_len);
    link_name[name_len] = 0;
    midlane_endpoint_settle(&endpoint);
    memcpy(to->ip.bytes, &endpoint.ip, sizeof to->ip.bytes);
    to->port = endpoint.port;
    return ENVELOPE_SIZE + name_len;
}

/* NULL if the lab may carry it. */
static const char *objection(const struct route_spec *spec, const struct ip *from,
                             const struct ip *to)
{
    if (!ip_is_loopback(from) && !cidr_list_contains(&spec->allow_from, from))
        return "the sender is not on loopback or in --allow-from";
    if (!ip_is_loopback(from) && ip_is_loopback(to))
        return "a remote sender never reaches loopback";
    if (!ip_is_loopback(to) && !cidr_list_contains(&spec->allow_to, to))
        return "the destination is not on loopback or in --allow-to";
    return NULL;
}

static void refuse(struct shard *shard, const struct peer *pair, const uint8_t *data, size_t len,
                   enum drop reason, const char *cause)
{
    observe_rejected(shard, UP, pair, data, len, reason);
    if (shard_may_warn(shard))
        log_warn("datagram refused", FIELD_ADDR("from", &pair->addr),
                 FIELD_ADDR("to", &pair->local), FIELD_TEXT("reason", drop_name(reason)),
                 FIELD_TEXT("cause", cause));
}

static bool is_rebound(const struct session *session)
{
    return session->view.source.port != session->view.peer.addr.port;
}

static void dispatch(struct shard *shard, const struct peer *pair, const uint8_t *data, size_t len,
                     struct marks marks)
{
    const struct shared_lab *lab = shard->sockets;
    const struct peer reverse = { pair->local, pair->addr };
    const struct alias *alias = table_find(&lab->aliases, &reverse);
    struct session *answered = alias ? alias->session : table_find(&shard->sessions, &reverse);

    if (!answered || addr_equal(&pair->addr, &pair->local))
        engine_receive_up(shard, pair, data, len, marks);
    else if (!alias && is_rebound(answered))
        observe_rejected(shard, DOWN, &reverse, data, len, DROP_REFUSED);
    else if (lab->link_name[0] && !links_join(answered, lab->link_name))
        observe_rejected(shard, DOWN, &reverse, data, len, DROP_NO_MEMORY);
    else
        engine_receive_down(answered, data, len, marks);
}

static void take(struct shard *shard, const struct peer *sender, const uint8_t *data, size_t len,
                 struct marks marks)
{
    struct shared_lab *lab = shard->sockets;
    struct peer pair = { .addr = sender->addr };
    size_t envelope_len = read_envelope(data, len, &pair.local, lab->link_name);
    const char *cause;
    struct error err;

    if (!envelope_len) {
        refuse(shard, sender, data, len, DROP_BAD_ENVELOPE,
               "it does not start with an envelope (send it with send_proxy())");
        return;
    }
    data += envelope_len;
    len -= envelope_len;
    cause = objection(shard->spec, &pair.addr.ip, &pair.local.ip);
    if (!cause && lab->link_name[0] && !named_links_check(shard->spec->links, lab->link_name, &err))
        cause = err.text;
    if (cause) {
        refuse(shard, &pair, data, len, DROP_NOT_ALLOWED, cause);
        return;
    }
    if (ip_is_v4(&pair.addr.ip) != ip_is_v4(&pair.local.ip)) {
        refuse(shard, &pair, data, len, DROP_BAD_ENVELOPE, "it mixes IPv4 and IPv6");
        return;
    }
    if (ip_is_any(&shard->view.listen.ip))
        remember(shard->sockets, sender);
    dispatch(shard, &pair, data, len, marks);
}

static void on_listener(struct watch *watch)
{
    listener_read(CONTAINER_OF(watch, struct listener, watch), take);
}

static bool open_listener(struct shard *shard, const struct shard *before, size_t which,
                          const struct addr *addr, struct error *err)
{
    struct shared_lab *lab = shard->sockets;
    const struct shared_lab *old =
        before && before->transport == shard->transport ? before->sockets : NULL;
    struct listener *listener = &lab->listeners[which];

    if (listener->socket.fd < 0 &&
        !udp_listen(&listener->socket, addr, old ? old->listeners[which].watch.fd : -1, err))
        return false;
    listener->watch.fd = listener->socket.fd;
    worker_want_arrivals(shard->worker, listener->watch.fd);
    return worker_watch_paused(shard->worker, &listener->watch) ||
           error_errno(err, "cannot listen on \"%s\"", addr_text(addr).text);
}

/* An IPv6-only socket cannot reach 127.0.0.1, nor an IPv4 one ::1. */
static void open_twin(struct shard *shard, const struct shard *before)
{
    const struct addr *listen = &shard->view.listen;
    struct addr twin = { ip_from_v4(INADDR_LOOPBACK), listen->port };
    struct error err;

    if (ip_is_v4(&listen->ip))
        twin.ip = (struct ip){ .bytes[15] = 1 };
    if (!ip_is_loopback(&listen->ip) && !(ip_is_v4(&listen->ip) && ip_is_any(&listen->ip)))
        return;
    /* Any other failure means that the machine has no such family. */
    if (!open_listener(shard, before, TWIN, &twin, &err) && errno == EADDRINUSE)
        log_warn("the lab serves only one address family", FIELD_TEXT("cause", err.text));
}

/* False without memory. */
static bool make_lab(struct shard *shard)
{
    struct shared_lab *lab = calloc(1, sizeof *lab);

    if (!lab)
        return false;
    shard->sockets = lab;
    list_init(&lab->senders_by_age);
    for (size_t i = 0; i < LISTENERS; i++)
        lab->listeners[i] = (struct listener){ { -1, on_listener }, { .fd = -1 }, shard };
    return TABLE_INIT(&lab->senders, struct sender, node, peer.addr) &&
           TABLE_INIT(&lab->aliases, struct alias, node, pair);
}

static bool open_listeners(struct shard *shard, const struct shard *before, struct error *err)
{
    const struct route_spec *spec = shard->spec;
    const struct shared_lab *lab = shard->sockets;

    if (!open_listener(shard, before, MAIN, &shard->view.listen, err))
        return false;
    shard->view.listen = lab->listeners[MAIN].socket.bound;
    open_twin(shard, before);
    if (ip_is_loopback(&shard->view.listen.ip) && spec->allow_from.count + spec->allow_to.count > 0)
        log_warn("a lab on loopback cannot talk to other machines (give --listen one of this "
                 "machine's network addresses)");
    return true;
}

static bool open_lab(struct shard *shard, const struct shard *before, struct error *err)
{
    return make_lab(shard) ? open_listeners(shard, before, err) : error_no_memory(err);
}

static void start_lab(struct shard *shard)
{
    struct shared_lab *lab = shard->sockets;

    for (size_t i = 0; i < LISTENERS && lab->listeners[i].watch.fd >= 0; i++)
        worker_resume(shard->worker, &lab->listeners[i].watch);
}

static void close_lab(struct shard *shard)
{
    struct shared_lab *lab = shard->sockets;

    if (!lab)
        return;
    for (struct listener *at = lab->listeners; at < lab->listeners + LISTENERS; at++) {
        at->watch.fd = at->socket.fd;
        worker_close(shard->worker, &at->watch);
    }
    table_free_items(&lab->senders);
    table_fini(&lab->aliases);
    free(lab);
    shard->sockets = NULL;
}

static enum drop connect_pair(struct session *session)
{
    const struct shared_lab *lab = session->shard->sockets;

    session->server = session->view.peer.local;
    session->view.source = session->view.peer.addr;
    return links_join(session, lab->link_name) ? DROP_NONE : DROP_NO_MEMORY;
}

static void forget_alias(struct session *session)
{
    struct shared_lab *lab = session->shard->sockets;
    struct alias *alias =
        table_find(&lab->aliases, &(struct peer){ session->view.source, session->server });

    if (alias && alias->session == session) {
        table_remove(&lab->aliases, alias);
        free(alias);
    }
}

/* Without memory, or if it is taken, the session keeps the port that it has. */
static bool take_alias(struct session *session, uint16_t port)
{
    struct shared_lab *lab = session->shard->sockets;
    struct peer pair = session->view.peer;
    struct alias *alias;

    pair.addr.port = port;
    if (table_find(&lab->aliases, &pair) || table_find(&session->shard->sessions, &pair))
        return false;
    alias = malloc(sizeof *alias);
    if (!alias)
        return false;
    forget_alias(session);
    *alias = (struct alias){ .pair = pair, .session = session };
    table_insert(&lab->aliases, alias);
    session->view.source = pair.addr;
    return true;
}

static void rebind(struct session *session)
{
    struct shared_lab *lab = session->shard->sockets;

    take_alias(session, (uint16_t)(ALIAS_PORT_FIRST + lab->aliases_made++ % ALIAS_PORTS));
}

static enum drop transmit(struct session *session, enum direction direction,
                          struct tx_datagram *datagram)
{
    const struct shared_lab *lab = session->shard->sockets;
    const struct peer *pair = &session->view.peer;
    const struct addr *from = direction == UP ? &session->view.source : &pair->local;
    const struct peer to = { .addr = direction == UP ? pair->local : pair->addr };
    const struct sender *known = table_find(&lab->senders, &to.addr);
    const struct listener *twin = &lab->listeners[TWIN];
    bool by_twin = twin->watch.fd >= 0 && twin->socket.family == addr_family(&to.addr);
    struct midlane_endpoint sender = { .port = from->port };
    uint8_t envelope[ENVELOPE_SIZE];
    struct tx_datagram enveloped = *datagram;

    memcpy(&sender.ip, from->ip.bytes, sizeof sender.ip);
    midlane_envelope_write(envelope, ENVELOPE_FROM, &sender);
    enveloped.header = envelope;
    enveloped.header_len = sizeof envelope;
    outbox_add(&session->shard->worker->outbox, &lab->listeners[by_twin ? TWIN : MAIN].socket,
               known ? &known->peer : &to, &enveloped);
    return DROP_NONE;
}

static void count_overflow(struct shard *shard)
{
    struct shared_lab *lab = shard->sockets;

    for (struct listener *at = lab->listeners; at < lab->listeners + LISTENERS; at++)
        listener_count_overflow(at);
}

static void keep_lab(struct shard *shard, struct saved *saved)
{
    struct shared_lab *lab;
    struct error err;
    uint64_t count;

    if (saved->restoring && !make_lab(shard)) {
        saved_fail_no_memory(saved);
        return;
    }
    lab = shard->sockets;
    for (struct listener *at = lab->listeners;
         at < lab->listeners + LISTENERS && saved_enter(saved, 1, at->socket.fd >= 0); at++) {
        struct addr bound = at->socket.bound;

        saved_addr(saved, 0, &bound);
        listener_keep(at, &bound, saved);
        saved_leave(saved);
    }
    if (saved->restoring && !saved->failed && !open_listeners(shard, NULL, &err))
        saved_fail(saved, "%s", err.text);
    SAVED_UNSIGNED(saved, 2, lab->aliases_made);
    count = saved_unsigned(saved, 3, lab->senders.count, SENDERS_MAX);
    LIST_EACH_OF (struct sender, sender, &lab->senders_by_age, by_age)
        saved_peer(saved, 4, &sender->peer);
    for (; saved->restoring && count > 0; count--) {
        struct peer peer = { 0 };

        saved_peer(saved, 4, &peer);
        remember(lab, &peer);
    }
}

static bool keep_pair(struct session *session, struct saved *saved)
{
    if (!saved->restoring)
        return true;
    session->server = session->view.peer.local;
    return !is_rebound(session) || take_alias(session, session->view.source.port);
}

const struct transport lab_transport = {
    .open = open_lab,
    .start = start_lab,
    .close = close_lab,
    .connect = connect_pair,
    .hang_up = forget_alias,
    .transmit = transmit,
    .rebind = rebind,
    .count_overflow = count_overflow,
    .keep = keep_lab,
    .keep_session = keep_pair,
};
