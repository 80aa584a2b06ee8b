#include "base/queue.h"

#include "base/file.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>

struct queue {
    pthread_mutex_t lock;
    int fd;
    bool signalled;
    size_t item_size;
    size_t capacity;
    size_t first;
    atomic_size_t count; /* These two change under the lock, and are read without it. */
    atomic_uint_fast64_t refused;
    uint8_t *items;
};

struct queue *queue_new(size_t item_size, size_t capacity, struct error *err)
{
    struct queue *queue = calloc_or_error(sizeof *queue, err);

    if (!queue)
        return NULL;
    pthread_mutex_init(&queue->lock, NULL);
    queue->item_size = item_size;
    queue->capacity = capacity;
    queue->items = calloc(capacity, item_size);
    queue->fd = queue->items ? eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK) : -1;
    if (queue->fd >= 0)
        return queue;
    error_errno(err, "cannot make a queue");
    queue_free(queue);
    return NULL;
}

void queue_free(struct queue *queue)
{
    if (!queue)
        return;
    fd_close(&queue->fd);
    pthread_mutex_destroy(&queue->lock);
    free(queue->items);
    free(queue);
}

static void *item_at(const struct queue *queue, size_t index)
{
    return queue->items + (queue->first + index) % queue->capacity * queue->item_size;
}

bool queue_push(struct queue *queue, const void *item)
{
    bool wake = false;
    bool fits;

    pthread_mutex_lock(&queue->lock);
    fits = queue->count < queue->capacity;
    if (fits) {
        memcpy(item_at(queue, queue->count++), item, queue->item_size);
        wake = !queue->signalled;
        queue->signalled = true;
    } else {
        queue->refused++;
    }
    pthread_mutex_unlock(&queue->lock);
    if (wake)
        eventfd_write(queue->fd, 1);
    return fits;
}

bool queue_pop(struct queue *queue, void *item)
{
    eventfd_t ignored;
    bool found;

    pthread_mutex_lock(&queue->lock);
    found = queue->count > 0;
    if (found) {
        memcpy(item, item_at(queue, 0), queue->item_size);
        /* Starting over when empty leaves the pages that only a burst needs untouched. */
        queue->first = --queue->count ? (queue->first + 1) % queue->capacity : 0;
    } else {
        eventfd_read(queue->fd, &ignored);
        queue->signalled = false;
    }
    pthread_mutex_unlock(&queue->lock);
    return found;
}

int queue_fd(const struct queue *queue)
{
    return queue->fd;
}

size_t queue_depth(struct queue *queue)
{
    return queue->count;
}

uint64_t queue_refused(struct queue *queue)
{
    return queue->refused;
}

void queue_keep_refused(struct queue *queue, uint32_t number, struct saved *saved)
{
    queue->refused = saved_unsigned(saved, number, queue->refused, UINT64_MAX);
}
