#include "transports/held/matcher.h"

#include "io/udp.h"

#include <errno.h>

/* SSDP lets an answer wait this long. Later, a new address is a client with business of its own. */
#define ANSWER_WAIT_NS (5 * NS_PER_S)
/* A server browser has thousands of questions open, so only the latest are looked at. */
enum { QUESTIONS_MAX = 64 };

bool matcher_init(struct matcher *matcher)
{
    list_init(&matcher->questions);
    return TABLE_INIT(&matcher->by_ports, struct match, by_ports, ports);
}

void matcher_fini(struct matcher *matcher)
{
    table_fini(&matcher->by_ports);
}

static bool is_group(const struct socket_ends *ends)
{
    const struct ip *ip = &ends->remote.ip;
    struct ip source;

    if (!ip_is_v4(ip) || ip_is_multicast(ip))
        return ip_is_multicast(ip);
    /* A subnet's broadcast address is the one that a plain socket is not allowed to connect to. */
    return ip_to_v4(ip) == INADDR_BROADCAST ||
           (udp_get_option(ends->fd, SOL_SOCKET, SO_BROADCAST) &&
            !udp_source_toward(&ends->remote, &source) && errno == EACCES);
}

void match_add(struct matcher *matcher, struct match *match, const struct socket_ends *ends)
{
    bool group = is_group(ends);

    *match = (struct match){ .ports = { ends->bound.port, ends->remote.port },
                             .ends = *ends,
                             .remote_is_local = !group && udp_is_local(&ends->remote.ip),
                             .remote_is_group = group };
    table_insert(&matcher->by_ports, match);
}

void match_remove(struct matcher *matcher, struct match *match)
{
    table_remove(&matcher->by_ports, match);
    list_remove(&match->question);
}

void match_rebind(struct matcher *matcher, struct match *match, const struct addr *bound)
{
    table_remove(&matcher->by_ports, match);
    match->ends.bound = *bound;
    match->ports.own = bound->port;
    table_insert(&matcher->by_ports, match);
}

void match_note_sent(struct matcher *matcher, struct match *match, uint64_t now_ns)
{
    if (match->answered)
        return;
    match->asked_ns = now_ns;
    list_remove(&match->question);
    list_append(&matcher->questions, &match->question);
}

void match_note_received(struct match *match)
{
    match->answered = true;
    list_remove(&match->question);
}

static bool may_be_bound_to(const struct addr *bound, const struct addr *addr)
{
    return bound->port == addr->port && ip_covers(&bound->ip, &addr->ip);
}

static bool writes_to(const struct match *match, const struct addr *bound)
{
    return may_be_bound_to(bound, &match->ends.remote) &&
           (!ip_is_any(&bound->ip) || match->remote_is_local);
}

bool match_is_loop(const struct match *match)
{
    return writes_to(match, &match->ends.bound);
}

static bool lives_at(struct match *match, const struct addr *addr)
{
    if (!may_be_bound_to(&match->ends.bound, addr))
        return false;
    if (!ip_is_any(&match->ends.bound.ip) || ip_equal(&match->known_as, &addr->ip))
        return true;
    if (!udp_is_local(&addr->ip))
        return false;
    match->known_as = addr->ip;
    return true;
}

/* The next with the same ports. table_next() comes to all the others too. */
static struct match *next_alike(const struct matcher *matcher, const struct match *match)
{
    struct match *next = table_next(&matcher->by_ports, match);

    while (next &&
           (next->ports.own != match->ports.own || next->ports.remote != match->ports.remote))
        next = table_next(&matcher->by_ports, next);
    return next;
}

/* What goes to a group has crossed the link when it arrives, but no answer comes back by it. */
static bool has_far_end(struct matcher *matcher, const struct socket_ends *ends, bool sending)
{
    const struct port_pair theirs = { ends->remote.port, ends->bound.port };

    /* Only pairs with these ports but other addresses make it a search. */
    for (struct match *far = table_find(&matcher->by_ports, &theirs); far;
         far = next_alike(matcher, far))
        if ((far->remote_is_group ? !sending : writes_to(far, &ends->bound)) &&
            lives_at(far, &ends->remote))
            return true;
    return false;
}

static bool has_pair_to_port(const struct matcher *matcher, const struct socket_ends *ends)
{
    const struct match *own =
        table_find(&matcher->by_ports, &(struct port_pair){ ends->bound.port, ends->remote.port });

    while (own && own->ends.fd != ends->fd)
        own = next_alike(matcher, own);
    return own != NULL;
}

/* The asker is this socket, or with `from_far_end` the one at its remote address. */
static bool has_question(struct matcher *matcher, const struct socket_ends *ends, bool from_far_end,
                         uint64_t now_ns)
{
    uint16_t answering_port = from_far_end ? ends->bound.port : ends->remote.port;
    struct list *node = matcher->questions.prev;

    for (int i = 0; i < QUESTIONS_MAX && node != &matcher->questions; i++, node = node->prev) {
        struct match *asker = CONTAINER_OF(node, struct match, question);

        if (now_ns - asker->asked_ns > ANSWER_WAIT_NS)
            break;
        if ((asker->remote_is_group || asker->ports.remote == answering_port) &&
            (from_far_end ? asker->ends.fd != ends->fd && lives_at(asker, &ends->remote)
                          : asker->ends.fd == ends->fd))
            return true;
    }
    return false;
}

bool matcher_cross_at_far_end(struct matcher *matcher, const struct socket_ends *ends, bool sending,
                              uint64_t now_ns)
{
    /* With a pair of our own to that port, the far end might leave the link to us in turn. */
    return has_far_end(matcher, ends, sending) ||
           (sending && has_question(matcher, ends, true, now_ns) &&
            !has_pair_to_port(matcher, ends));
}

bool matcher_expect_answer(struct matcher *matcher, const struct socket_ends *ends, uint64_t now_ns)
{
    return has_question(matcher, ends, false, now_ns);
}
