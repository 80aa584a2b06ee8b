#include "http/reply.h"

#include "base/clock.h"
#include "base/loop.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

/* A part ends with the step that passes this size, and a turn with one that passes this time. */
enum { PART_BYTES = 15 * 1024 };
#define TURN_NS NS_PER_MS

static void release(struct reply *reply)
{
    evbuffer_free(reply->part);
    event_free(reply->turn);
    reply->release(reply);
}

static void finish(void *arg)
{
    struct reply *reply = arg;

    http_stream_end(reply->call);
    release(reply);
}

static void fail(struct reply *reply)
{
    if (reply->begun) {
        http_break_off(reply->call);
        return;
    }
    http_fail(reply->call, 500, "out of memory");
    release(reply);
}

static void send_whole(struct reply *reply)
{
    http_reply_bytes(reply->call, 200, reply->content_type, evbuffer_pullup(reply->part, -1),
                     evbuffer_get_length(reply->part));
    release(reply);
}

/* A timer, since an event that is merely made active would run before any descriptor is polled. */
static void await_turn(void *arg)
{
    struct reply *reply = arg;

    event_add(reply->turn, &(struct timeval){ 0 });
}

static bool send_part(struct reply *reply)
{
    reply->begun = true;
    return evbuffer_get_length(reply->part) == 0 ||
           http_send_part(reply->call, reply->content_type, reply->part, await_turn);
}

static bool is_full(const struct reply *reply)
{
    return evbuffer_get_length(reply->part) >= PART_BYTES;
}

static void take_turn(LOOP_ARG)
{
    uint64_t limit_ns = clock_now_ns() + TURN_NS;
    struct reply *reply = arg;
    bool more;

    do
        more = reply->step(reply);
    while (more && !reply->failed && !is_full(reply) && clock_now_ns() < limit_ns);

    if (reply->failed)
        fail(reply);
    else if (more && !is_full(reply))
        await_turn(reply);
    else if (!more && !reply->begun)
        send_whole(reply);
    else if (!send_part(reply) || !more)
        finish(reply);
}

void reply_start(struct reply *reply, struct http_call *call)
{
    reply->call = call;
    reply->part = evbuffer_new();
    reply->turn = evtimer_new(http_base(call), take_turn, reply);
    http_pace(call, finish, reply);
    take_turn(-1, 0, reply);
}

void reply_add(struct reply *reply, const void *data, size_t len)
{
    evbuffer_add(reply->part, data, len);
}

void reply_printf(struct reply *reply, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    evbuffer_add_vprintf(reply->part, format, args);
    va_end(args);
}

void reply_json(struct reply *reply, json_t *value)
{
    char *text = json_dumps(value, JSON_COMPACT | JSON_REAL_PRECISION(15));

    if (text)
        reply_add(reply, text, strlen(text));
    else
        reply->failed = true;
    free(text);
    json_decref(value);
}
