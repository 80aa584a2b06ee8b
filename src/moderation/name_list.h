/* The names of the players whom a command hit: as many as fit. A zeroed list is empty. */
#pragma once

enum { NAME_LIST_BYTES = 192 };

struct name_list {
    char packed[NAME_LIST_BYTES]; /* Each ends in a NUL, and an empty one ends the list. */
};

/* Leaves out a name that is empty or does not fit. */
void name_list_add(struct name_list *list, const char *name);
void name_list_add_all(struct name_list *list, const struct name_list *more);
/* Start with NULL. NULL after the last. */
const char *name_list_next(const struct name_list *list, const char *after);
