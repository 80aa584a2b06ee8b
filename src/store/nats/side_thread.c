#include "store/nats/side_thread.h"

#include "base/thread.h"

#include <stdio.h>

static void *run(void *arg)
{
    struct side_thread *side = arg;

    side->serve(side);
    nats_ReleaseThreadMemory();
    return NULL;
}

bool side_thread_start(struct side_thread *side, const char *name, struct error *err)
{
    side->running = thread_start(&side->thread, name, run, side, err);
    return side->running;
}

void side_thread_stop(struct side_thread *side)
{
    side->ending = true;
    if (side->running)
        pthread_join(side->thread, NULL);
    side->running = false;
}

bool side_thread_is_connected(const struct side_thread *side)
{
    return !natsConnection_IsClosed(side->connection->nats);
}

bool side_thread_goes_on(const struct side_thread *side)
{
    return !side->ending && side_thread_is_connected(side);
}

bool side_thread_reported(const struct side_thread *side, bool ok, const struct error *why)
{
    if (!ok && side_thread_is_connected(side))
        bus_report(side->bus, BUS_TROUBLE, why);
    return ok;
}

bool side_thread_find_stream(const struct side_thread *side, jsStreamConfig *config,
                             const char *subject, struct error *err)
{
    jsCtx *js = side->connection->js;
    jsStreamInfo *info = NULL;
    natsStatus status = js_GetStreamInfo(&info, js, config->Name, NULL, NULL);
    jsStreamConfig wanted = *config;
    bool is_missing = status == NATS_NOT_FOUND;
    char doing[64];

    jsStreamInfo_Destroy(info);
    snprintf(doing, sizeof doing, "cannot %s the stream %s", is_missing ? "make" : "reach",
             config->Name);
    wanted.Subjects = &subject;
    wanted.SubjectsLen = 1;
    wanted.Replicas = NATS_REPLICAS;
    if (is_missing) {
        do
            status = js_AddStream(NULL, js, &wanted, NULL, NULL);
        while (status == NATS_ERR && --wanted.Replicas > 0);
    }
    return nats_check(status, doing, err);
}
