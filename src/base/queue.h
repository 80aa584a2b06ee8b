/* A bounded queue of equal-sized items, from any thread to one reader. Neither side waits. */
#pragma once

#include "base/common.h"
#include "base/error.h"
#include "base/saved.h"

struct queue;

struct queue *queue_new(size_t item_size, size_t capacity, struct error *err);
void queue_free(struct queue *queue);

/* Copies the item in. Returns false, and counts a refusal, if the queue is full. */
bool queue_push(struct queue *queue, const void *item);
/* Copies the oldest item out. Returns false if there is none. */
bool queue_pop(struct queue *queue, void *item);
/* Readable from when an item arrives until queue_pop() has returned false. */
int queue_fd(const struct queue *queue);
size_t queue_depth(struct queue *queue);
uint64_t queue_refused(struct queue *queue);
/* Saves or restores that count, and no items. Nothing may push meanwhile. */
void queue_keep_refused(struct queue *queue, uint32_t number, struct saved *saved);
