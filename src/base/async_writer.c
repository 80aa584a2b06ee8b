#include "base/async_writer.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/thread.h"
#include "base/writer.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>

/* Writing in slices shows outlet_free() whether a slow reader is still reading. */
enum { SLICE_BYTES = 16384, GATHER_NS = 2000000 };

struct outlet {
    int fd;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t wake;
    struct writer filling;
    uint8_t *spare;
    bool closing;
    bool joined;
    uint64_t slices_seen;
    uint64_t give_up_ns;
    atomic_int failure;
    atomic_uint_fast64_t dropped;
    atomic_uint_fast64_t slices;
};

/* Swaps the buffers. An empty result means that the outlet is closing. */
static struct writer take_filled(struct outlet *outlet)
{
    struct writer filled;

    pthread_mutex_lock(&outlet->lock);
    while (outlet->filling.len == 0 && !outlet->closing)
        pthread_cond_wait(&outlet->wake, &outlet->lock);
    filled = outlet->filling;
    outlet->filling = writer_of(outlet->spare, filled.size);
    outlet->spare = filled.data;
    pthread_mutex_unlock(&outlet->lock);
    return filled;
}

static void *run(void *arg)
{
    struct outlet *outlet = arg;

    for (struct writer filled; (filled = take_filled(outlet)).len > 0;) {
        for (size_t done = 0; done < filled.len; done += SLICE_BYTES) {
            if (!file_write_all(outlet->fd, filled.data + done,
                                MIN(SLICE_BYTES, filled.len - done)))
                outlet->failure = errno;
            outlet->slices++;
        }
        /* In a burst, lets lines gather, so that workers do not wake this thread for each. */
        clock_sleep_until(clock_now_ns() + GATHER_NS);
    }
    return NULL;
}

static void release(struct outlet *outlet)
{
    pthread_cond_destroy(&outlet->wake);
    pthread_mutex_destroy(&outlet->lock);
    free(outlet->filling.data);
    free(outlet->spare);
    free(outlet);
}

struct outlet *outlet_new(int fd, size_t capacity, struct error *err)
{
    struct outlet *outlet = calloc(1, sizeof *outlet);

    if (!outlet) {
        error_no_memory(err);
        return NULL;
    }
    outlet->fd = fd;
    pthread_mutex_init(&outlet->lock, NULL);
    pthread_cond_init(&outlet->wake, NULL);
    outlet->filling = writer_of(malloc(capacity), capacity);
    outlet->spare = malloc(capacity);
    if (!outlet->filling.data || !outlet->spare)
        error_no_memory(err);
    else if (thread_start(&outlet->thread, "outlet", run, outlet, err))
        return outlet;
    release(outlet);
    return NULL;
}

bool outlet_wind_down(struct outlet *outlet)
{
    uint64_t slices = outlet->slices;

    if (!outlet->closing || slices != outlet->slices_seen) {
        outlet->slices_seen = slices;
        outlet->give_up_ns = clock_now_ns() + NS_PER_S;
    }
    pthread_mutex_lock(&outlet->lock);
    outlet->closing = true;
    pthread_cond_signal(&outlet->wake);
    pthread_mutex_unlock(&outlet->lock);
    outlet->joined = outlet->joined || pthread_tryjoin_np(outlet->thread, NULL) == 0;
    return outlet->joined || clock_now_ns() >= outlet->give_up_ns;
}

int outlet_free(struct outlet *outlet)
{
    int failure;

    if (!outlet)
        return 0;
    while (!outlet_wind_down(outlet))
        clock_sleep_until(clock_now_ns() + NS_PER_MS);
    if (!outlet->joined) {
        /* Stuck in write(): the thread keeps the memory until the process ends. */
        pthread_detach(outlet->thread);
        return ETIMEDOUT;
    }
    failure = outlet->failure;
    release(outlet);
    return failure;
}

bool outlet_write(struct outlet *outlet, const void *data, size_t len)
{
    bool was_empty;
    bool fits;

    pthread_mutex_lock(&outlet->lock);
    was_empty = outlet->filling.len == 0;
    fits = len <= writer_left(&outlet->filling);
    if (fits)
        writer_bytes(&outlet->filling, data, len);
    pthread_mutex_unlock(&outlet->lock);
    if (!fits)
        outlet->dropped++;
    else if (was_empty)
        pthread_cond_signal(&outlet->wake);
    return fits;
}

uint64_t outlet_dropped(struct outlet *outlet)
{
    return outlet->dropped;
}

int outlet_failure(struct outlet *outlet)
{
    return outlet->failure;
}
