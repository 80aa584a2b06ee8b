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

void list_init(struct list *head);
bool list_empty(const struct list *head);
/* NULL if the list is empty. */
struct list *list_first(const struct list *head);
void list_append(struct list *head, struct list *node);
/* Harmless on a node that is zeroed or was removed before. */
void list_remove(struct list *node);
/* Whether a node that started out zeroed is in a list. */
bool list_linked(const struct list *node);
