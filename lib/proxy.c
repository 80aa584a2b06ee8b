#include "proxy.h"

#include <errno.h>
#include <netdb.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "setting.h"

static const char *resolve(struct proxy *proxy, const char *host, uint16_t port)
{
    const struct addrinfo hints = { .ai_socktype = SOCK_DGRAM };
    struct addrinfo *answers;
    int status = getaddrinfo(host, NULL, &hints, &answers);

    if (status != 0)
        return gai_strerror(status);
    for (const struct addrinfo *answer = answers; answer; answer = answer->ai_next) {
        struct midlane_endpoint found;
        struct midlane_endpoint *slot;

        if (!midlane_endpoint_from_address(&found, answer->ai_addr, answer->ai_addrlen))
            continue;
        found.port = port;
        midlane_endpoint_settle(&found);
        slot = midlane_endpoint_is_ipv4(&found) ? &proxy->ipv4 : &proxy->ipv6;
        if (slot->port == 0)
            *slot = found;
    }
    freeaddrinfo(answers);
    return NULL;
}

/* A lab on loopback listens in both families, because a socket may be able to reach only one. */
static void add_other_loopback(struct proxy *proxy)
{
    if (proxy->ipv6.port == 0 && midlane_endpoint_is_loopback(&proxy->ipv4))
        proxy->ipv6 = midlane_endpoint_loopback(false, proxy->ipv4.port);
    if (proxy->ipv4.port == 0 && midlane_endpoint_is_loopback(&proxy->ipv6))
        proxy->ipv4 = midlane_endpoint_loopback(true, proxy->ipv6.port);
}

/* Returns NULL, or what is wrong with the text. */
static const char *locate(struct proxy *proxy, const char *text)
{
    struct setting setting;
    const char *problem = NULL;

    *proxy = (struct proxy){ .mode = PROXY_UNUSABLE };
    if (!midlane_setting_parse(text, &setting))
        return "not a host and a port from 1 to 65535";
    if (setting.kind == SETTING_DEFAULT)
        proxy->ipv4 = midlane_endpoint_loopback(true, ENVELOPE_DEFAULT_PORT);
    else if (setting.kind == SETTING_HOST)
        problem = resolve(proxy, setting.host, setting.port);
    if (problem)
        return problem;
    add_other_loopback(proxy);
    proxy->mode = setting.kind == SETTING_OFF ? PROXY_OFF : PROXY_ON;
    return NULL;
}

/* The two calls have no argument that could carry this. */
static struct proxy process_proxy;

static void read_link(struct proxy *proxy)
{
    const char *name = getenv("MIDLANE_LINK");

    if (!name || proxy->mode != PROXY_ON)
        return;
    if (strlen(name) <= sizeof proxy->link) {
        memcpy(proxy->link, name, strlen(name));
        return;
    }
    proxy->mode = PROXY_UNUSABLE;
    (void)fprintf(stderr, "libmidlane: MIDLANE_LINK is longer than a link's name of %d bytes\n",
                  ENVELOPE_LINK_SIZE);
}

static void read_environment(void)
{
    int saved_errno = errno;
    const char *text = getenv("MIDLANE_PROXY");
    const char *problem = locate(&process_proxy, text ? text : "");

    if (problem)
        (void)fprintf(stderr,
                      "libmidlane: MIDLANE_PROXY \"%.*s\": %s (use 127.0.0.1:8300, [::1]:8300, "
                      "HOST:PORT or off)\n",
                      SETTING_MAX, text ? text : "", problem);
    read_link(&process_proxy);
    errno = saved_errno;
}

const struct proxy *midlane_proxy_get(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, read_environment);
    return &process_proxy;
}

const struct midlane_endpoint *midlane_proxy_towards(const struct proxy *proxy,
                                                     const struct midlane_endpoint *peer)
{
    const struct midlane_endpoint *lab =
        midlane_endpoint_is_ipv4(peer) ? &proxy->ipv4 : &proxy->ipv6;

    return lab->port != 0 ? lab : NULL;
}

bool midlane_proxy_is_at(const struct proxy *proxy, const struct midlane_endpoint *endpoint)
{
    const struct midlane_endpoint *lab = midlane_proxy_towards(proxy, endpoint);

    if (!lab || lab->port != endpoint->port)
        return false;
    /* A lab on 0.0.0.0 first writes from 127.0.0.1, whichever loopback address names it. */
    return midlane_endpoint_equal(lab, endpoint) ||
           (midlane_endpoint_is_loopback(lab) && midlane_endpoint_is_loopback(endpoint));
}
