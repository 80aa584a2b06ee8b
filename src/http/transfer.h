/* One POST in the background, over HTTP or HTTPS, on a connection of its own. */
#pragma once

#include "model/post.h"

#include <event2/event.h>
#include <openssl/types.h>

struct transfer;

/* The result is valid for the length of the call, in which the transfer may be freed. */
typedef void transfer_done(void *arg, const struct post_result *result);

/* Trusts the system's authorities, or those in SSL_CERT_FILE. NULL on failure. */
SSL_CTX *transfer_tls_new(void);

/*
 * Sends `post`, which it borrows, to `ip`. `done` follows once, from the loop and within the time
 * limit, unless the transfer is freed first. Plain HTTP needs no `tls`.
 */
struct transfer *transfer_new(struct event_base *base, SSL_CTX *tls, const struct post *post,
                              const struct ip *ip, transfer_done *done, void *arg);
void transfer_free(struct transfer *transfer);
