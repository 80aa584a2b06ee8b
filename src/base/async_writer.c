#include "base/async_writer.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/thread.h"
#include "base/writer.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>

/* Writing in slices shows async_writer_free() whether a slow reader is still reading. */
enum { SLICE_BYTES = 16384, GATHER_NS = 2000000 };
enum { FLUSH_WITHIN_NS = 1000000000, FLUSH_POLL_NS = 100000 };

struct async_writer {
    int fd;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t wake;
    struct writer filling;
    uint8_t *spare;
    bool closing;
    atomic_bool is_writing; /* What it took last. */
    bool joined;
    uint64_t slices_seen;
    uint64_t give_up_ns;
    atomic_int failure;
    atomic_uint_fast64_t dropped;
    atomic_uint_fast64_t slices;
};

/* Swaps the buffers. An empty result means that the writer is closing. */
static struct writer take_filled(struct async_writer *async_writer)
{
    struct writer filled;

    pthread_mutex_lock(&async_writer->lock);
    while (async_writer->filling.len == 0 && !async_writer->closing)
        pthread_cond_wait(&async_writer->wake, &async_writer->lock);
    filled = async_writer->filling;
    async_writer->filling = writer_of(async_writer->spare, filled.size);
    async_writer->spare = filled.data;
    async_writer->is_writing = true;
    pthread_mutex_unlock(&async_writer->lock);
    return filled;
}

static void *run(void *arg)
{
    struct async_writer *async_writer = arg;

    for (struct writer filled; (filled = take_filled(async_writer)).len > 0;) {
        for (size_t done = 0; done < filled.len; done += SLICE_BYTES) {
            if (!file_write_all(async_writer->fd, filled.data + done,
                                MIN(SLICE_BYTES, filled.len - done)))
                async_writer->failure = errno;
            async_writer->slices++;
        }
        async_writer->is_writing = false;
        /* In a burst, lets lines gather, so that workers do not wake this thread for each. */
        clock_sleep_until(clock_now_ns() + GATHER_NS);
    }
    return NULL;
}

static void release(struct async_writer *async_writer)
{
    pthread_cond_destroy(&async_writer->wake);
    pthread_mutex_destroy(&async_writer->lock);
    free(async_writer->filling.data);
    free(async_writer->spare);
    free(async_writer);
}

struct async_writer *async_writer_new(int fd, size_t capacity, struct error *err)
{
    struct async_writer *async_writer = calloc_or_error(sizeof *async_writer, err);

    if (!async_writer)
        return NULL;
    async_writer->fd = fd;
    pthread_mutex_init(&async_writer->lock, NULL);
    pthread_cond_init(&async_writer->wake, NULL);
    async_writer->filling = writer_of(malloc(capacity), capacity);
    async_writer->spare = malloc(capacity);
    if (!async_writer->filling.data || !async_writer->spare)
        error_no_memory(err);
    else if (thread_start(&async_writer->thread, "writer", run, async_writer, err))
        return async_writer;
    release(async_writer);
    return NULL;
}

bool async_writer_wind_down(struct async_writer *async_writer)
{
    uint64_t slices = async_writer->slices;

    if (!async_writer->closing || slices != async_writer->slices_seen) {
        async_writer->slices_seen = slices;
        async_writer->give_up_ns = clock_now_ns() + NS_PER_S;
    }
    pthread_mutex_lock(&async_writer->lock);
    async_writer->closing = true;
    pthread_cond_signal(&async_writer->wake);
    pthread_mutex_unlock(&async_writer->lock);
    async_writer->joined =
        async_writer->joined || pthread_tryjoin_np(async_writer->thread, NULL) == 0;
    return async_writer->joined || clock_now_ns() >= async_writer->give_up_ns;
}

int async_writer_free(struct async_writer *async_writer)
{
    int failure;

    if (!async_writer)
        return 0;
    while (!async_writer_wind_down(async_writer))
        clock_sleep_until(clock_now_ns() + NS_PER_MS);
    if (!async_writer->joined) {
        /* Stuck in write(): the thread keeps the memory until the process ends. */
        pthread_detach(async_writer->thread);
        return ETIMEDOUT;
    }
    failure = async_writer->failure;
    release(async_writer);
    return failure;
}

bool async_writer_flush(struct async_writer *async_writer)
{
    uint64_t limit_ns = clock_now_ns() + FLUSH_WITHIN_NS;

    for (;;) {
        bool is_done;

        pthread_mutex_lock(&async_writer->lock);
        is_done = async_writer->filling.len == 0 && !async_writer->is_writing;
        pthread_mutex_unlock(&async_writer->lock);
        if (is_done || clock_now_ns() >= limit_ns)
            return is_done;
        clock_sleep_until(clock_now_ns() + FLUSH_POLL_NS);
    }
}

bool async_writer_write(struct async_writer *async_writer, const void *data, size_t len)
{
    bool was_empty;
    bool fits;

    pthread_mutex_lock(&async_writer->lock);
    was_empty = async_writer->filling.len == 0;
    fits = len <= writer_left(&async_writer->filling);
    if (fits)
        writer_bytes(&async_writer->filling, data, len);
    pthread_mutex_unlock(&async_writer->lock);
    if (!fits)
        async_writer->dropped++;
    else if (was_empty)
        pthread_cond_signal(&async_writer->wake);
    return fits;
}

uint64_t async_writer_dropped(struct async_writer *async_writer)
{
    return async_writer->dropped;
}

void async_writer_add_dropped(struct async_writer *async_writer, uint64_t count)
{
    async_writer->dropped += count;
}

int async_writer_failure(struct async_writer *async_writer)
{
    return async_writer->failure;
}
