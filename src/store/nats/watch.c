#include "store/nats/watch.h"

#include <string.h>

/* Twice what the server's flow control lets through. */
enum { PENDING_BYTES_MAX = 64 << 20 };

#define HEARTBEAT_NS (5 * NS_PER_S)
#define ABANDONED_AFTER_NS (10 * NS_PER_S)

struct stream_entry stream_entry_of(natsMsg *message, uint64_t revision, int64_t time_ns)
{
    const char *data = natsMsg_GetData(message);
    const char *operation;
    const char *reason;

    return (struct stream_entry){
        .message = message,
        .subject = natsMsg_GetSubject(message),
        .data = data ? data : "",
        .len = (size_t)natsMsg_GetDataLength(message),
        .removed = natsMsgHeader_Get(message, "KV-Operation", &operation) == NATS_OK &&
                   (strcmp(operation, "DEL") == 0 || strcmp(operation, "PURGE") == 0),
        .expired = natsMsgHeader_Get(message, "Nats-Marker-Reason", &reason) == NATS_OK,
        .revision = revision,
        .time_ms = time_ns / (int64_t)NS_PER_MS,
    };
}

bool watch_start(struct watch *watch, jsCtx *js, const char *stream, const char *subject,
                 uint64_t from_ns, struct error *err)
{
    jsSubOptions options;

    *watch = (struct watch){ 0 };
    jsSubOptions_Init(&options);
    options.Stream = stream;
    options.Config.DeliverPolicy = from_ns ? js_DeliverByStartTime : js_DeliverAll;
    options.Config.OptStartTime = (int64_t)from_ns;
    options.Config.AckPolicy = js_AckNone;
    options.Config.FlowControl = true;
    options.Config.Heartbeat = (int64_t)HEARTBEAT_NS;
    options.Config.InactiveThreshold = (int64_t)ABANDONED_AFTER_NS;
    options.Config.MemoryStorage = true;
    options.Config.Replicas = 1;
    return nats_check(js_SubscribeSync(&watch->subscription, js, subject, NULL, &options, NULL),
                      stream, err) &&
           nats_check(natsSubscription_SetPendingLimits(watch->subscription, -1, PENDING_BYTES_MAX),
                      stream, err) &&
           watch_check(watch, 0, err);
}

void watch_stop(struct watch *watch)
{
    natsSubscription_Destroy(watch->subscription);
    *watch = (struct watch){ 0 };
}

bool watch_next(struct watch *watch, int64_t wait_ms, struct stream_entry *out, struct error *err)
{
    jsMsgMetaData *about = NULL;
    natsMsg *message = NULL;
    natsStatus status = natsSubscription_NextMsg(&message, watch->subscription, wait_ms);
    bool ok;

    *out = (struct stream_entry){ 0 };
    if (status == NATS_TIMEOUT)
        return true;
    ok = nats_check(status, "cannot read", err) &&
         nats_check(natsMsg_GetMetaData(&about, message), "cannot read", err) &&
         (about->Sequence.Consumer == ++watch->received || error_set(err, "a message was missed"));
    if (ok) {
        *out = stream_entry_of(message, about->Sequence.Stream, about->Timestamp);
        watch->revision = about->Sequence.Stream;
        watch->caught_up |= about->NumPending == 0;
    } else {
        natsMsg_Destroy(message);
    }
    jsMsgMetaData_Destroy(about);
    return ok;
}

bool watch_check(struct watch *watch, uint64_t reached, struct error *err)
{
    jsConsumerInfo *info = NULL;
    natsStatus status = natsSubscription_GetConsumerInfo(&info, watch->subscription, NULL, NULL);

    if (status == NATS_NOT_FOUND)
        return error_set(err, "a bucket or stream was removed");
    if (!nats_check(status, "cannot read", err))
        return false;
    if (info->NumPending == 0 && info->Delivered.Consumer == watch->received) {
        watch->caught_up = true;
        watch->revision = MAX(watch->revision, reached);
    }
    jsConsumerInfo_Destroy(info);
    return true;
}
