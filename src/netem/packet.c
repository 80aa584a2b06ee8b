#include "netem/packet.h"

/* Either may be NULL. */
static struct packet *earlier(struct packet *a, struct packet *b)
{
    if (!a || !b)
        return a ? a : b;
    if (a->due_ns != b->due_ns)
        return a->due_ns < b->due_ns ? a : b;
    return a->serial < b->serial ? a : b;
}

static struct packet *meld(struct packet *a, struct packet *b)
{
    struct packet *root = earlier(a, b);
    struct packet *other = root == a ? b : a;

    if (root && other) {
        other->next = root->child;
        root->child = other;
    }
    return root;
}

/* Pairs them up from the left, then folds the pairs from the right: that keeps the heap shallow. */
static struct packet *meld_siblings(struct packet *first)
{
    struct packet *pairs = NULL;
    struct packet *root = NULL;

    while (first) {
        struct packet *second = first->next;
        struct packet *rest = second ? second->next : NULL;
        struct packet *pair = meld(first, second);

        pair->next = pairs;
        pairs = pair;
        first = rest;
    }
    while (pairs) {
        struct packet *pair = pairs;

        pairs = pair->next;
        root = meld(root, pair);
    }
    return root;
}

void packet_queue_push(struct packet_queue *queue, struct packet *packet)
{
    packet->next = NULL;
    packet->child = NULL;
    packet->serial = queue->pushed++;
    queue->count++;
    if (!queue->head) {
        queue->head = packet;
        queue->tail = packet;
    } else if (packet->due_ns >= queue->tail->due_ns) {
        queue->tail->next = packet;
        queue->tail = packet;
    } else {
        queue->heap = meld(queue->heap, packet);
    }
}

struct packet *packet_queue_peek(const struct packet_queue *queue)
{
    return earlier(queue->head, queue->heap);
}

struct packet *packet_queue_pop(struct packet_queue *queue)
{
    struct packet *packet = packet_queue_peek(queue);

    if (!packet)
        return NULL;
    if (packet == queue->head)
        queue->head = packet->next;
    else
        queue->heap = meld_siblings(packet->child);
    queue->count--;
    return packet;
}
