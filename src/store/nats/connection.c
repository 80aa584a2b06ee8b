#include "store/nats/connection.h"

#include "base/addr.h"
#include "base/text.h"
#include "base/thread.h"
#include "base/writer.h"
#include "store/nats/credentials.h"

#include <pthread.h>
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

enum { DEFAULT_PORT = 4222, WRITE_BUFFER_BYTES = 64 * 1024 };

#define PLAIN "nats://"
#define SECURE "tls://"

struct urls {
    struct nats_servers servers;
    bool secure;
    const char *user; /* Or a token, if there is no password. */
    const char *password;
};

bool nats_check(natsStatus status, const char *doing, struct error *err)
{
    natsStatus last;
    const char *detail = nats_GetLastError(&last);
    const char *after_place = detail ? strstr(detail, "): ") : NULL;

    if (status == NATS_OK)
        return true;
    if (status == NATS_TIMEOUT)
        return error_set(err, "%s: no answer within %d ms", doing, NATS_WAIT_MS);
    if (status == NATS_NO_RESPONDERS)
        return error_set(
            err, "%s: no server answers for the stream (it was removed, or its node is down)",
            doing);
    return error_set(err, "%s: %s", doing,
                     last == status && after_place ? after_place + strlen("): ")
                                                   : natsStatus_GetText(status));
}

bool nats_check_api(natsStatus status, const char *doing, struct error *err)
{
    if (status == NATS_NO_RESPONDERS)
        return error_set(err, "%s: JetStream does not answer (run nats-server with -js)", doing);
    return nats_check(status, doing, err);
}

static const char *setting(const char *name)
{
    const char *value = getenv(name);

    return value && value[0] ? value : NULL;
}

static bool starts_with(const char *text, const char *start)
{
    return strncasecmp(text, start, strlen(start)) == 0;
}

static const char *percent_decode(char *text)
{
    char *out = text;

    for (const char *in = text; *in; in++) {
        uint8_t byte;

        if (in[0] == '%' && in[1] && sodium_hex2bin(&byte, 1, in + 1, 2, NULL, NULL, NULL) == 0) {
            *out++ = (char)byte;
            in += 2;
        } else {
            *out++ = *in;
        }
    }
    *out = 0;
    return text;
}

/* libnats gets the credentials apart from the URL, so that none of its messages can hold them. */
static bool read_url(char *url, struct urls *urls)
{
    bool secure = starts_with(url, SECURE);
    char *rest = url + (secure ? strlen(SECURE) : starts_with(url, PLAIN) ? strlen(PLAIN) : 0);
    char *at = strrchr(rest, '@');
    char *host = at ? at + 1 : rest;
    size_t len = strlen(host);
    char with_port[sizeof(struct endpoint_text) + sizeof ":4222"];
    struct endpoint endpoint;
    struct error ignored;

    if (urls->servers.count == NATS_SERVERS_MAX || (rest == url && strstr(url, "://")))
        return false;
    if (len > 0 && host[len - 1] == '/')
        host[len - 1] = 0;
    snprintf(with_port, sizeof with_port, "%s:%d", host, DEFAULT_PORT);
    if (!endpoint_parse(host, &endpoint, &ignored) &&
        !endpoint_parse(with_port, &endpoint, &ignored))
        return false;
    if (at) {
        char *colon;

        *at = 0;
        colon = strchr(rest, ':');
        if (colon)
            *colon = 0;
        urls->user = percent_decode(rest);
        urls->password = colon ? percent_decode(colon + 1) : NULL;
    }
    urls->secure |= secure;
    snprintf(urls->servers.urls[urls->servers.count++], sizeof urls->servers.urls[0], "%s%s",
             secure ? SECURE : PLAIN, endpoint_text(&endpoint).text);
    return true;
}

/* Only a comma before a scheme ends a URL, as a password may hold commas too. */
static bool read_urls(char *text, struct urls *urls, struct error *err)
{
    for (char *url = text, *next; url; url = next) {
        next = url;
        while ((next = strchr(next, ','))) {
            char *comma = next++;

            next += strspn(next, " ");
            if (starts_with(next, PLAIN) || starts_with(next, SECURE)) {
                *comma = 0;
                break;
            }
        }
        if (!read_url(url, urls))
            return error_set(err,
                             "the NATS URL is not nats://[USER:PASSWORD@]HOST[:PORT] or the same "
                             "with tls://, or up to %d of them with commas between (it is not "
                             "shown, as it may hold a password)",
                             NATS_SERVERS_MAX);
    }
    return true;
}

static bool check_file(const char *name, struct error *err)
{
    const char *path = setting(name);

    return !path || access(path, R_OK) == 0 ||
           error_errno(err, "cannot read \"%s\", which %s names", path, name);
}

static bool set_credentials(natsOptions *options, const struct urls *urls, struct error *err)
{
    const char *user = urls->user ? urls->user : setting("NATS_USER");
    const char *password = urls->password ? urls->password : setting("NATS_PASSWORD");
    const char *token = user ? user : setting("NATS_TOKEN");
    const char *file = setting("NATS_CREDS");
    natsStatus status = NATS_OK;

    if (user && password)
        status = natsOptions_SetUserInfo(options, user, password);
    else if (token)
        status = natsOptions_SetToken(options, token);
    if (status == NATS_OK && file)
        status = credentials_use(options, file);
    return check_file("NATS_CREDS", err) && nats_check(status, "NATS credentials", err);
}

static bool set_tls(natsOptions *options, const struct urls *urls, struct error *err)
{
    const char *authority = setting("NATS_CA");
    const char *certificate = setting("NATS_CERT");
    const char *key = setting("NATS_KEY");

    if (!urls->secure && !authority && !certificate)
        return true;
    return check_file("NATS_CA", err) && check_file("NATS_CERT", err) &&
           check_file("NATS_KEY", err) &&
           nats_check(natsOptions_SetSecure(options, true), "TLS for NATS", err) &&
           (!authority || nats_check(natsOptions_LoadCATrustedCertificates(options, authority),
                                     "NATS_CA", err)) &&
           (!certificate || nats_check(natsOptions_LoadCertificatesChain(options, certificate,
                                                                         key ? key : certificate),
                                       "NATS_CERT", err));
}

/* libnats would print these on stderr. The call that each one spoils fails too. */
static void ignore_error(natsConnection *nats, natsSubscription *subscription, natsStatus status,
                         void *arg)
{
    (void)nats, (void)subscription, (void)status, (void)arg;
}

/* The first call starts libnats' own threads, which must take no signals. */
static natsStatus create_options(natsOptions **options)
{
    sigset_t before = thread_block_signals();
    natsStatus status;

    status = natsOptions_Create(options);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return status;
}

static bool set_servers(struct nats_target *target, const struct urls *urls,
                        const char *client_name, struct error *err)
{
    struct writer shown = writer_of(target->shown, sizeof target->shown);
    const char *doing = "cannot set up NATS";
    natsOptions *options;

    target->named = urls->servers;
    for (int i = 0; i < target->named.count; i++)
        writer_printf(&shown, "%s%s", i ? "," : "", target->named.urls[i]);
    writer_finish(&shown);
    if (!nats_check(create_options(&target->options), doing, err))
        return false;
    options = target->options;
    return nats_check(natsOptions_SetName(options, client_name), doing, err) &&
           nats_check(natsOptions_SetAllowReconnect(options, false), doing, err) &&
           nats_check(natsOptions_SetTimeout(options, NATS_WAIT_MS), doing, err) &&
           nats_check(natsOptions_SetWriteDeadline(options, NATS_WAIT_MS), doing, err) &&
           nats_check(natsOptions_SetIOBufSize(options, WRITE_BUFFER_BYTES), doing, err) &&
           nats_check(natsOptions_SetFailRequestsOnDisconnect(options, true), doing, err) &&
           nats_check(natsOptions_SetErrorHandler(options, ignore_error, NULL), doing, err);
}

bool nats_target_init(struct nats_target *target, const char *urls, const char *client_name,
                      struct error *err)
{
    struct urls parsed = { 0 };
    char *copy = strdup(urls);
    bool ok;

    *target = (struct nats_target){ 0 };
    if (!copy)
        return error_no_memory(err);
    ok = read_urls(copy, &parsed, err) && set_servers(target, &parsed, client_name, err) &&
         set_credentials(target->options, &parsed, err) && set_tls(target->options, &parsed, err);
    free(copy);
    return ok;
}

void nats_target_fini(struct nats_target *target)
{
    natsOptions_Destroy(target->options);
    target->options = NULL;
}

static natsStatus connect_to(struct nats_connection *connection, natsOptions *options,
                             const struct nats_servers *servers)
{
    const char *urls[NATS_SERVERS_MAX];
    natsStatus status;

    for (int i = 0; i < servers->count; i++)
        urls[i] = servers->urls[i];
    status = natsOptions_SetServers(options, urls, servers->count);
    return status == NATS_OK ? natsConnection_Connect(&connection->nats, options) : status;
}

bool connection_open(struct nats_connection *connection, struct nats_target *target,
                     struct error *err)
{
    jsOptions options;

    *connection = (struct nats_connection){ 0 };
    jsOptions_Init(&options);
    options.Wait = NATS_WAIT_MS;
    return (nats_check(connect_to(connection, target->options, &target->named), "cannot connect",
                       err) ||
            (target->learned.count > 0 &&
             connect_to(connection, target->options, &target->learned) == NATS_OK)) &&
           nats_check(natsConnection_JetStream(&connection->js, connection->nats, &options),
                      "cannot use JetStream", err);
}

static bool is_named(const struct nats_target *target, const char *url)
{
    for (int i = 0; i < target->named.count; i++)
        if (strcmp(target->named.urls[i], url) == 0)
            return true;
    return false;
}

void connection_learn(const struct nats_connection *connection, struct nats_target *target)
{
    struct nats_servers *learned = &target->learned;
    char **urls = NULL;
    int count = 0;

    if (natsConnection_GetServers(connection->nats, &urls, &count) != NATS_OK)
        return;
    learned->count = 0;
    for (int i = 0; i < count; i++) {
        if (learned->count < NATS_SERVERS_MAX && !is_named(target, urls[i]))
            text_copy(learned->urls[learned->count++], sizeof learned->urls[0], urls[i]);
        free(urls[i]);
    }
    free((void *)urls);
}

void connection_close(struct nats_connection *connection)
{
    jsCtx_Destroy(connection->js);
    natsConnection_Destroy(connection->nats);
    *connection = (struct nats_connection){ 0 };
}
