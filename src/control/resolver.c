#include "control/resolver.h"

#include "base/log.h"
#include "base/loop.h"
#include "base/parse.h"

#include <event2/dns.h>
#include <stdlib.h>

enum { LOOKUPS_MAX = 4096 };

/* Each has a DNS base of its own, so that changes to resolv.conf and hosts are followed. */
struct lookup {
    struct list node;
    struct resolver *resolver;
    struct evdns_base *dns;
    struct evdns_getaddrinfo_request *request;
    struct event *cleanup;
    struct endpoint endpoint;
    struct addr current;
    lookup_done *done;
    void *arg;
};

static void on_dns_log(int is_warning, const char *message)
{
    if (is_warning)
        log_debug("dns", FIELD_TEXT("detail", message));
}

void resolver_init(struct resolver *resolver, struct event_base *base)
{
    *resolver = (struct resolver){ .base = base };
    list_init(&resolver->lookups);
    evdns_set_log_fn(on_dns_log);
}

void resolver_stop(struct resolver *resolver)
{
    resolver->stopped = true;
    if (resolver->count == 0)
        return;
    LIST_EACH_OF (struct lookup, lookup, &resolver->lookups, node) {
        if (lookup->request)
            evdns_getaddrinfo_cancel(lookup->request);
        lookup->request = NULL;
    }
    while (resolver->count > 0 && event_base_loop(resolver->base, EVLOOP_ONCE) == 0)
        continue;
}

static void on_cleanup(LOOP_ARG)
{
    struct lookup *lookup = arg;

    evdns_base_free(lookup->dns, 0);
    event_free(lookup->cleanup);
    list_remove(&lookup->node);
    lookup->resolver->count--;
    free(lookup);
}

static struct resolved choose(const struct lookup *lookup, const struct evutil_addrinfo *answers)
{
    struct resolved found = { 0 };
    bool has[FAMILIES] = { 0 }; /* Not by its port, since a listener may ask for 0. */
    const struct addr *v4 = &found.families.of[FAMILY_V4];
    const struct addr *v6 = &found.families.of[FAMILY_V6];

    for (const struct evutil_addrinfo *one = answers; one; one = one->ai_next) {
        struct addr addr = addr_from_socket(one->ai_addr);
        size_t family = ip_family_index(&addr.ip);
        struct addr *kept = &found.families.of[family];

        addr.port = lookup->endpoint.addr.port;
        if (!has[family] || addr_equal(&addr, &lookup->current))
            *kept = addr;
        has[family] = true;
    }
    found.best =
        has[FAMILY_V6] && (!has[FAMILY_V4] || addr_equal(v6, &lookup->current)) ? *v6 : *v4;
    return found;
}

static void on_answers(int result, struct evutil_addrinfo *answers, void *arg)
{
    struct lookup *lookup = arg;
    struct resolved found = choose(lookup, result == 0 ? answers : NULL);
    struct error err;

    error_set(&err, "cannot resolve \"%s\": %s (check the name, or use an IP address)",
              lookup->endpoint.host,
              result == EVUTIL_EAI_NONAME || result == EVUTIL_EAI_NODATA
                  ? "no such host"
                  : "no answer from the DNS");
    lookup->request = NULL;
    /* Callbacks that evdns has already queued still use the base. */
    evtimer_add(lookup->cleanup, &(struct timeval){ 0 });
    lookup->done(lookup->arg, result == 0 && answers ? &found : NULL, &err);
    if (answers)
        evutil_freeaddrinfo(answers);
}

static struct lookup *new_lookup(struct resolver *resolver)
{
    struct lookup *lookup = calloc(1, sizeof *lookup);

    if (!lookup || !(lookup->dns = evdns_base_new(resolver->base, 0))) {
        free(lookup);
        return NULL;
    }
    lookup->resolver = resolver;
    resolver->count++;
    list_append(&resolver->lookups, &lookup->node);
    lookup->cleanup = evtimer_new(resolver->base, on_cleanup, lookup);
    evdns_base_set_option(lookup->dns, "timeout", "2");
    evdns_base_set_option(lookup->dns, "attempts", "2");
    /* Some home routers answer a name in mixed case with another case, which evdns rejects. */
    evdns_base_set_option(lookup->dns, "randomize-case", "0");
    evdns_base_resolv_conf_parse(lookup->dns, DNS_OPTIONS_ALL, "/etc/resolv.conf");
    return lookup;
}

/* The zone is an interface's name, or else its index. */
static void answer_at_once(const struct endpoint *endpoint, lookup_done *done, void *arg)
{
    struct resolved found = { endpoint->addr };
    uint64_t index = 0;
    struct error err;

    if (endpoint->zone[0] && !(index = if_nametoindex(endpoint->zone)) &&
        !parse_number(endpoint->zone, 1, INT32_MAX, &index, &err)) {
        error_set(&err, "cannot use \"%s\": there is no such interface (`ip link` lists them)",
                  endpoint_text(endpoint).text);
        done(arg, NULL, &err);
        return;
    }
    found.best.zone = (uint32_t)index;
    done(arg, &found, NULL);
}

void resolver_lookup(struct resolver *resolver, const struct endpoint *endpoint,
                     const struct addr *current, lookup_done *done, void *arg)
{
    const struct evutil_addrinfo hints = { .ai_family = AF_UNSPEC,
                                           .ai_socktype = SOCK_DGRAM,
                                           .ai_protocol = IPPROTO_UDP };
    struct lookup *lookup = NULL;
    struct error err;

    if (!endpoint->host[0]) {
        answer_at_once(endpoint, done, arg);
        return;
    }
    if (!resolver->stopped && resolver->count < LOOKUPS_MAX)
        lookup = new_lookup(resolver);
    if (!lookup) {
        error_set(&err, "cannot resolve \"%s\": %s", endpoint->host,
                  resolver->stopped               ? "midlane is stopping"
                  : resolver->count < LOOKUPS_MAX ? "out of memory"
                                                  : "too many look-ups are under way");
        done(arg, NULL, &err);
        return;
    }
    lookup->endpoint = *endpoint;
    lookup->current = current ? *current : (struct addr){ 0 };
    lookup->done = done;
    lookup->arg = arg;
    lookup->request =
        evdns_getaddrinfo(lookup->dns, endpoint->host, NULL, &hints, on_answers, lookup);
    /* Without a socket to any name server, evdns would wait for ever. */
    if (lookup->request && evdns_base_count_nameservers(lookup->dns) == 0) {
        evdns_getaddrinfo_cancel(lookup->request);
        lookup->request = NULL;
    }
}
