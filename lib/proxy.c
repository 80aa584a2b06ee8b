#include "proxy.h"

#include <ctype.h>
#include <errno.h>
#include <netdb.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { SETTING_MAX = 300 };

static bool copy_trimmed(char out[SETTING_MAX], const char *text)
{
    size_t len;

    while (isspace((unsigned char)*text))
        text++;
    len = strlen(text);
    while (len > 0 && isspace((unsigned char)text[len - 1]))
        len--;
    if (len >= SETTING_MAX)
        return false;
    memcpy(out, text, len);
    out[len] = '\0';
    return true;
}

static bool parse_port(const char *text, uint16_t *port)
{
    char *end;
    unsigned long value = strtoul(text, &end, 10);

    *port = (uint16_t)value;
    return isdigit((unsigned char)*text) && *end == '\0' && value >= 1 && value <= UINT16_MAX;
}

/* Cuts "HOST:PORT" or "[HOST]:PORT" in place. Returns the host, or NULL. */
static const char *split(char *text, uint16_t *port)
{
    char *colon = strrchr(text, ':');

    if (!colon || colon == text || !parse_port(colon + 1, port))
        return NULL;
    *colon = '\0';
    if (text[0] != '[')
        return strchr(text, ':') ? NULL : text;
    if (colon[-1] != ']')
        return NULL;
    colon[-1] = '\0';
    return text + 1;
}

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

const char *midlane_proxy_parse(struct proxy *proxy, const char *text)
{
    char setting[SETTING_MAX];
    const char *problem = NULL;

    *proxy = (struct proxy){ .mode = PROXY_UNUSABLE };
    if (!copy_trimmed(setting, text ? text : ""))
        return "too long";
    if (strcasecmp(setting, "off") == 0) {
        proxy->mode = PROXY_OFF;
        return NULL;
    }
    if (setting[0] == '\0') {
        proxy->ipv4 = midlane_endpoint_loopback(true, ENVELOPE_DEFAULT_PORT);
    } else {
        uint16_t port;
        const char *host = split(setting, &port);

        problem = host ? resolve(proxy, host, port) : "not a host and a port from 1 to 65535";
    }
    if (problem)
        return problem;
    add_other_loopback(proxy);
    proxy->mode = PROXY_ON;
    return NULL;
}

/* The two calls have no argument that could carry this. */
static struct proxy process_proxy;

static void read_environment(void)
{
    int saved_errno = errno;
    const char *text = getenv("MIDLANE_PROXY");
    const char *problem = midlane_proxy_parse(&process_proxy, text);

    if (problem)
        (void)fprintf(stderr,
                      "libmidlane: MIDLANE_PROXY \"%.*s\": %s (use 127.0.0.1:8300, [::1]:8300, "
                      "HOST:PORT or off)\n",
                      SETTING_MAX, text ? text : "", problem);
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
