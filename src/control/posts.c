#include "control/posts.h"

#include "base/log.h"
#include "base/loop.h"
#include "http/transfer.h"
#include "relay/relay.h"

#include <openssl/ssl.h>
#include <stdlib.h>

/* Past the first they fail, and past the second they wait, since each takes a descriptor. */
enum { JOBS_MAX = 8 * ROUTES_MAX, RUNNING_MAX = 32 };
#define FAREWELL_NS (2 * NS_PER_S)

struct job {
    struct list node;
    struct posts *posts;
    uint64_t route_id;
    size_t slot;
    struct post *post;
    bool running; /* Without a transfer, its host is being looked up. */
    bool blocked; /* By an earlier one of its slot. */
    struct transfer *transfer;
};

static void start_jobs(struct posts *posts);

void posts_init(struct posts *posts, struct relay *relay, struct resolver *resolver)
{
    *posts = (struct posts){ .relay = relay, .resolver = resolver };
    list_init(&posts->jobs);
}

static struct job *first_of_slot(const struct job *like)
{
    LIST_EACH_OF (struct job, job, &like->posts->jobs, node)
        if (job->route_id == like->route_id && job->slot == like->slot)
            return job;
    return NULL;
}

static void halt(struct job *job)
{
    transfer_free(job->transfer);
    job->transfer = NULL;
    job->posts->running -= job->running;
    job->running = false;
}

static void drop(struct job *job)
{
    struct job *next;

    halt(job);
    list_remove(&job->node);
    job->posts->count--;
    if ((next = first_of_slot(job)))
        next->blocked = false;
    free(job->post);
    free(job);
}

static void report(const struct job *job, const struct post_result *result)
{
    const struct post *post = job->post;
    struct route *route = relay_route_by_id(job->posts->relay, job->route_id);
    struct error status;

    if (!post->complaint) {
        if (route)
            route_posted(route, job->slot, result);
    } else if (result->status / 100 != 2) {
        error_set(&status, "%s answered with status %d", post->url.authority, result->status);
        log_warn(post->complaint,
                 FIELD_TEXT("error", result->status ? status.text : result->failure),
                 FIELD_TEXT("route", post->route));
    }
}

static void on_done(void *arg, const struct post_result *result)
{
    struct job *job = arg;
    struct posts *posts = job->posts;

    report(job, result);
    drop(job);
    start_jobs(posts);
}

static void put_off(struct job *job)
{
    if (job->post->complaint)
        halt(job);
    else
        drop(job);
}

static void on_found(void *arg, const struct resolved *found, const struct error *err)
{
    struct job *job = arg;
    struct posts *posts = job->posts;
    const struct url *url = &job->post->url;
    bool v4 = ip_is_v4(&job->post->source);
    const struct addr *server = !found ? NULL
                                : url->server.host[0]
                                    ? &found->families.of[v4 ? FAMILY_V4 : FAMILY_V6]
                                    : &found->best;
    struct error lack;

    if (posts->held) {
        put_off(job);
    } else if (!server || !server->port || ip_is_v4(&server->ip) != v4) {
        error_set(&lack, "%s has no %s address", url->authority, v4 ? "IPv4" : "IPv6");
        on_done(job, &(struct post_result){ .failure = server ? lack.text : err->text });
    } else {
        if (url->secure && !posts->tls)
            posts->tls = transfer_tls_new();
        job->transfer =
            transfer_new(posts->resolver->base, posts->tls, job->post, &server->ip, on_done, job);
    }
}

/* A job may end before its lookup returns. That frees no other, and unblocks only later ones. */
static void start_jobs(struct posts *posts)
{
    if (posts->starting || posts->held)
        return;
    posts->starting = true;
    LIST_EACH_OF (struct job, job, &posts->jobs, node) {
        if (posts->running == RUNNING_MAX)
            break;
        if (job->running || job->blocked)
            continue;
        job->running = true;
        posts->running++;
        resolver_lookup(posts->resolver, &job->post->url.server, NULL, on_found, job);
    }
    posts->starting = false;
}

void posts_serve(struct posts *posts, const struct relay_request *request)
{
    struct job wanted = {
        .posts = posts, .route_id = request->route_id, .slot = request->slot, .post = request->post
    };
    struct job *job = posts->count < JOBS_MAX ? malloc(sizeof *job) : NULL;

    if (!job) {
        report(&wanted, &(struct post_result){ .failure = "no room for another request" });
        free(wanted.post);
        return;
    }
    *job = wanted;
    job->blocked = first_of_slot(job) != NULL;
    list_append(&posts->jobs, &job->node);
    posts->count++;
    if (posts->held)
        put_off(job);
    else
        start_jobs(posts);
}

void posts_cut_short(struct posts *posts)
{
    LIST_EACH_OF (struct job, job, &posts->jobs, node) {
        if (job->running && !job->transfer)
            continue;
        report(job, &(struct post_result){ .failure = "no answer before the upgrade" });
        drop(job);
    }
}

void posts_hold(struct posts *posts)
{
    posts->held = true;
    /* The resolver hands back those that it has. */
    LIST_EACH_OF (struct job, job, &posts->jobs, node)
        if (!job->running || job->transfer)
            put_off(job);
}

static void on_overdue(LOOP_ARG)
{
    posts_hold(arg);
}

/* On a loop of their own, since the main one would go on serving the APIs and reloads. */
static void send_farewells(struct posts *posts, struct event_base *base)
{
    struct event *limit = evtimer_new(base, on_overdue, posts);
    struct resolver resolver;

    resolver_init(&resolver, base);
    posts->resolver = &resolver;
    posts->held = false;
    loop_after(limit, FAREWELL_NS);
    start_jobs(posts);
    while (posts->count > 0 && !posts->held && event_base_loop(base, EVLOOP_ONCE) == 0)
        continue;
    posts_hold(posts);
    resolver_stop(&resolver);
    posts->resolver = NULL;
    event_free(limit);
}

void posts_finish(struct posts *posts)
{
    struct event_base *base = posts->count > 0 ? event_base_new() : NULL;

    if (base) {
        send_farewells(posts, base);
        event_base_free(base);
    }
    while (posts->count > 0) {
        struct job *job = CONTAINER_OF(list_first(&posts->jobs), struct job, node);

        report(job, &(struct post_result){ .failure = "no answer before the stop" });
        drop(job);
    }
    SSL_CTX_free(posts->tls);
    posts->tls = NULL;
}
