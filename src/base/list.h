/* An intrusive, circular, doubly linked list. A list's head is a node too. */
#pragma once

#include "base/common.h"

struct list {
    struct list *prev;
    struct list *next;
};

/* The body may remove `node`, but no other. */
#define LIST_EACH(node, head)                                                                      \
    for (struct list *node = (head)->next, *node##_after = node->next; node != (head);             \
         node = node##_after, node##_after = node->next)

/* The same for the items of `type` that are linked by their `member`. */
#define LIST_EACH_OF(type, item, head, member)                                                     \
    for (__typeof__(type) *item = list_item_after(head, head, offsetof(type, member)),             \
                          *item##_after;                                                           \
         (item) &&                                                                                 \
         (item##_after = list_item_after(head, &(item)->member, offsetof(type, member)), true);    \
         (item) = item##_after)

/* NULL at the end of the list. */
static inline void *list_item_after(const struct list *head, const struct list *node, size_t offset)
{
    return node->next == head ? NULL : (char *)node->next - offset;
}

void list_init(struct list *head);
bool list_empty(const struct list *head);
/* NULL if the list is empty. */
struct list *list_first(const struct list *head);
void list_append(struct list *head, struct list *node);
/* Harmless on a node that is zeroed or was removed before. */
void list_remove(struct list *node);
/* Whether a node that started out zeroed is in a list. */
bool list_linked(const struct list *node);
