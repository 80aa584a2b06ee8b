#include "services/et/proof.h"

#include "base/file.h"
#include "base/loop.h"
#include "base/random.h"
#include "games/idtech3/infostring.h"
#include "games/idtech3/probe.h"
#include "io/udp.h"

#include <stdlib.h>

enum { PROOFS_MAX = 128 };

/* The tool's console line may still be on its way, so a first refusal is not the last word. */
static const struct timeval second_look = { 0, 300000 };

struct proof {
    struct list node;
    struct proofs *proofs;
    int fd;
    struct addr server;
    struct event *readable;
    struct event *timer;
    struct et_fingerprint fingerprint;
    struct probe probe;
    enum proof_result result;
    proof_done *done;
    void *arg;
};

static void proof_free(struct proof *proof)
{
    event_free(proof->readable);
    event_free(proof->timer);
    fd_close(&proof->fd);
    free(proof);
}

static void finish(struct proof *proof, enum proof_result result)
{
    list_remove(&proof->node);
    proof->proofs->count--;
    proof->done(proof->arg, result);
    proof_free(proof);
}

void proofs_init(struct proofs *proofs, struct event_base *base)
{
    *proofs = (struct proofs){ .base = base };
    list_init(&proofs->pending);
}

void proofs_fini(struct proofs *proofs)
{
    LIST_EACH_OF (struct proof, proof, &proofs->pending, node)
        finish(proof, PROOF_CANCELLED);
}

static void on_timer(LOOP_ARG)
{
    struct proof *proof = arg;
    uint8_t question[PROBE_QUESTION_MAX];
    struct writer w = writer_of(question, sizeof question);

    if (probe_step(&proof->probe, NULL, &w) == PROBE_SILENT) {
        finish(proof, proof->result);
        return;
    }
    /* A tunnel that is down, like a lost datagram, is worth another try. */
    if (udp_connect(proof->fd, &proof->server))
        send(proof->fd, question, w.len, 0);
    loop_after(proof->timer, proof->probe.wait_ns);
}

static void on_readable(evutil_socket_t fd, short what, void *arg)
{
    struct proof *proof = arg;
    uint8_t data[OOB_MAX];
    union socket_addr from;
    socklen_t from_len = sizeof from;
    ssize_t len = recvfrom(fd, data, sizeof data, 0, &from.any, &from_len);
    bool answered_before = proof->result != PROOF_SILENT;
    struct query_answer answer;
    struct reader shown;
    struct addr sender;

    (void)what;
    if (len < 0)
        return;
    sender = addr_from_socket(&from.any);
    if (!addr_equal(&sender, &proof->server) ||
        !probe_is_answer(&proof->probe, data, (size_t)len) ||
        !query_answer_parse(data, (size_t)len, &answer))
        return;
    if (!info_find(answer.info, ET_PROOF_CVAR, &shown))
        proof->result = PROOF_ABSENT;
    else
        proof->result = info_value_is(shown, proof->fingerprint.text) ? PROOF_SHOWN : PROOF_WRONG;
    if (proof->result == PROOF_SHOWN || answered_before)
        finish(proof, proof->result);
    else
        event_add(proof->timer, &second_look);
}

bool proofs_start(struct proofs *proofs, const struct addr *server,
                  const struct et_fingerprint *fingerprint, proof_done *done, void *arg,
                  struct error *err)
{
    struct proof *proof;

    if (proofs->count == PROOFS_MAX)
        return error_set(err, "%d registrations are under way already (try again)", PROOFS_MAX);
    proof = malloc(sizeof *proof);
    if (!proof)
        return error_no_memory(err);
    *proof = (struct proof){ .proofs = proofs,
                             .fd = udp_open(addr_family(server)),
                             .server = *server,
                             .fingerprint = *fingerprint,
                             .probe = { &idtech3_status_probe, (uint32_t)random_u64() },
                             .result = PROOF_SILENT,
                             .done = done,
                             .arg = arg };
    proof->readable = event_new(proofs->base, proof->fd, EV_READ | EV_PERSIST, on_readable, proof);
    proof->timer = evtimer_new(proofs->base, on_timer, proof);
    if (proof->fd < 0 || event_add(proof->readable, NULL) != 0) {
        error_errno(err, "cannot ask %s", addr_text(server).text);
        proof_free(proof);
        return false;
    }
    list_append(&proofs->pending, &proof->node);
    proofs->count++;
    event_active(proof->timer, EV_TIMEOUT, 0);
    return true;
}
