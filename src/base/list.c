#include "base/list.h"

void list_init(struct list *head)
{
    head->prev = head;
    head->next = head;
}

bool list_empty(const struct list *head)
{
    return head->next == head;
}

struct list *list_first(const struct list *head)
{
    return list_empty(head) ? NULL : head->next;
}

void list_append(struct list *head, struct list *node)
{
    node->prev = head->prev;
    node->next = head;
    head->prev->next = node;
    head->prev = node;
}

void list_remove(struct list *node)
{
    if (!list_linked(node))
        return;
    node->prev->next = node->next;
    node->next->prev = node->prev;
    *node = (struct list){ 0 };
}

bool list_linked(const struct list *node)
{
    return node->next != NULL;
}
