#include "http/transfer.h"

#include "base/file.h"
#include "base/loop.h"
#include "base/memory.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/bufferevent_ssl.h>
#include <event2/http.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <stdlib.h>

enum { TIME_LIMIT_S = 10, ANSWER_MAX = 64 * 1024 };

struct transfer {
    const struct post *post;
    struct addr server;
    struct evhttp_connection *connection;
    struct event *end; /* The time limit, or sooner once there is a result. */
    int status;
    json_t *json;
    struct error failure; /* The first cause stands. */
    transfer_done *done;
    void *arg;
};

static bool has_failed(const struct transfer *transfer)
{
    return transfer->failure.text[0] != '\0';
}

static int on_verified(int ok, X509_STORE_CTX *store)
{
    const SSL *ssl = X509_STORE_CTX_get_ex_data(store, SSL_get_ex_data_X509_STORE_CTX_idx());
    struct transfer *transfer = SSL_get_app_data(ssl);

    if (!ok)
        error_set(&transfer->failure, "the certificate of %s is not trusted: %s",
                  transfer->post->url.authority,
                  X509_verify_cert_error_string(X509_STORE_CTX_get_error(store)));
    return ok;
}

SSL_CTX *transfer_tls_new(void)
{
    SSL_CTX *tls = SSL_CTX_new(TLS_client_method());

    if (!tls || !SSL_CTX_set_min_proto_version(tls, TLS1_2_VERSION) ||
        !SSL_CTX_set_default_verify_paths(tls)) {
        SSL_CTX_free(tls);
        return NULL;
    }
    SSL_CTX_set_verify(tls, SSL_VERIFY_PEER, on_verified);
    return tls;
}

static bool expect_name(SSL *ssl, const struct endpoint *server)
{
    if (!server->host[0])
        return X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(ssl), ip_text(&server->addr.ip).text);
    SSL_set_hostflags(ssl, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    return SSL_set1_host(ssl, server->host) && SSL_set_tlsext_host_name(ssl, server->host);
}

static struct bufferevent *secure_stream(struct transfer *transfer, struct event_base *base,
                                         SSL_CTX *tls)
{
    SSL *ssl = tls ? SSL_new(tls) : NULL;
    struct bufferevent *stream;

    if (!ssl || !SSL_set_app_data(ssl, transfer) ||
        !expect_name(ssl, &transfer->post->url.server)) {
        SSL_free(ssl);
        return NULL;
    }
    stream = bufferevent_openssl_socket_new(base, -1, ssl, BUFFEREVENT_SSL_CONNECTING,
                                            BEV_OPT_CLOSE_ON_FREE | BEV_OPT_DEFER_CALLBACKS);
    /* Many servers close without a TLS alert. JSON shows by itself whether it is whole. */
    if (stream)
        bufferevent_openssl_set_allow_dirty_shutdown(stream, 1);
    return stream;
}

static void on_error(enum evhttp_request_error error, void *arg)
{
    struct transfer *transfer = arg;
    const char *name = transfer->post->url.authority;

    if (error == EVREQ_HTTP_DATA_TOO_LONG)
        error_set(&transfer->failure, "%s sent more than %d bytes", name, ANSWER_MAX);
    else if (error == EVREQ_HTTP_INVALID_HEADER)
        error_set(&transfer->failure, "the answer of %s is not HTTP", name);
}

static void explain_silence(struct transfer *transfer)
{
    struct bufferevent *stream = evhttp_connection_get_bufferevent(transfer->connection);
    const char *name = transfer->post->url.authority;
    const char *reason = NULL;
    unsigned long code;

    while (!reason && transfer->post->url.secure && (code = bufferevent_get_openssl_error(stream)))
        reason = ERR_GET_LIB(code) == ERR_LIB_SSL ? ERR_reason_error_string(code) : NULL;
    if (reason)
        error_set(&transfer->failure, "TLS with %s failed: %s", name, reason);
    else
        error_set(&transfer->failure, "%s refused or closed the connection", name);
}

static void on_answer(struct evhttp_request *request, void *arg)
{
    struct transfer *transfer = arg;

    transfer->status = request ? evhttp_request_get_response_code(request) : 0;
    if (transfer->status) {
        struct evbuffer *body = evhttp_request_get_input_buffer(request);
        size_t len = evbuffer_get_length(body);

        transfer->json = json_loadb((const char *)evbuffer_pullup(body, -1), len, 0, NULL);
    } else if (!has_failed(transfer)) {
        explain_silence(transfer);
    }
    /* The connection cannot be freed from inside its own callback. */
    loop_after(transfer->end, 0);
}

static void on_end(LOOP_ARG)
{
    struct transfer *transfer = arg;

    if (!transfer->status && !has_failed(transfer))
        error_set(&transfer->failure, "%s did not answer in %d s", transfer->post->url.authority,
                  TIME_LIMIT_S);
    transfer->done(transfer->arg, &(struct post_result){ transfer->status, transfer->failure.text,
                                                         transfer->json });
}

/* libevent does not say why a connection could not begin. Connecting UDP does, and sends nothing.
 */
static bool has_route(struct transfer *transfer)
{
    const struct addr source = { transfer->post->source };
    int family = addr_family(&transfer->server);
    int fd = socket(family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    union socket_addr from;
    union socket_addr to;
    bool ok = fd >= 0 && bind(fd, &from.any, addr_to_socket(&source, family, &from)) == 0 &&
              connect(fd, &to.any, addr_to_socket(&transfer->server, family, &to)) == 0;

    if (!ok)
        error_errno(&transfer->failure, "cannot reach %s from %s",
                    addr_text(&transfer->server).text, ip_text(&source.ip).text);
    fd_close(&fd);
    return ok;
}

static struct evhttp_request *request_new(struct transfer *transfer)
{
    const struct post *post = transfer->post;
    struct evhttp_request *request = evhttp_request_new(on_answer, transfer);
    struct evkeyvalq *headers = evhttp_request_get_output_headers(request);

    evhttp_request_set_error_cb(request, on_error);
    evhttp_add_header(headers, "Host", post->url.authority);
    evhttp_add_header(headers, "User-Agent", "midlane/" MIDLANE_VERSION);
    evhttp_add_header(headers, "Connection", "close");
    for (const struct post_header *header = post->headers; header->name; header++)
        evhttp_add_header(headers, header->name, header->value);
    evbuffer_add(evhttp_request_get_output_buffer(request), post->body, post->body_len);
    return request;
}

static bool begin(struct transfer *transfer, struct event_base *base, SSL_CTX *tls)
{
    const struct post *post = transfer->post;
    struct bufferevent *stream = NULL;
    struct evhttp_request *request;

    if (post->url.secure && !(stream = secure_stream(transfer, base, tls)))
        return error_set(&transfer->failure, "cannot set up TLS");
    transfer->connection = evhttp_connection_base_bufferevent_new(
        base, NULL, stream, ip_text(&transfer->server.ip).text, transfer->server.port);
    if (!ip_is_any(&post->source))
        evhttp_connection_set_local_address(transfer->connection, ip_text(&post->source).text);
    evhttp_connection_set_max_headers_size(transfer->connection, ANSWER_MAX);
    evhttp_connection_set_max_body_size(transfer->connection, ANSWER_MAX);
    request = request_new(transfer);
    if (evhttp_make_request(transfer->connection, request, EVHTTP_REQ_POST, post->url.target) == 0)
        return true;
    error_errno(&transfer->failure, "cannot connect from %s", ip_text(&post->source).text);
    evhttp_request_free(request);
    return false;
}

struct transfer *transfer_new(struct event_base *base, SSL_CTX *tls, const struct post *post,
                              const struct ip *ip, transfer_done *done, void *arg)
{
    struct transfer *transfer = memory_alloc_or_exit(sizeof *transfer);

    *transfer = (struct transfer){ .post = post,
                                   .server = { *ip, post->url.server.addr.port },
                                   .end = evtimer_new(base, on_end, transfer),
                                   .done = done,
                                   .arg = arg };
    loop_after(transfer->end, TIME_LIMIT_S * NS_PER_S);
    if (!has_route(transfer) || !begin(transfer, base, tls))
        loop_after(transfer->end, 0);
    return transfer;
}

void transfer_free(struct transfer *transfer)
{
    if (!transfer)
        return;
    if (transfer->connection)
        evhttp_connection_free(transfer->connection);
    event_free(transfer->end);
    json_decref(transfer->json);
    free(transfer);
}
