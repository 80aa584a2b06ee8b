/* Finds what a call names. Whatever returns false or NULL has answered the call. */
#pragma once

#include "services/admin/admin.h"

struct route *admin_find_route(struct admin *admin, struct http_call *call, const char *name,
                               const char *field);
/* `field` is NULL for the path's own. */
bool admin_parse_id(struct http_call *call, const char *text, const char *field, uint64_t *id);
/* On success the caller ends `found`, which has exactly one item, with session_list_fini(). */
bool admin_find_session(struct admin *admin, struct http_call *call, uint64_t id, const char *field,
                        struct session_list *found);
/* From the query's `field`. */
bool admin_read_range(struct http_call *call, const char *field, bool *given, struct span *range);
/* The same; empty if it is absent. */
bool admin_read_text(struct http_call *call, const char *field, char *out, size_t size);
/* From the query's `route` and `ip`. */
bool admin_read_selector(struct http_call *call, struct selector *filter);
/* The same, where the route must exist. */
bool admin_read_filter(struct admin *admin, struct http_call *call, struct selector *filter);
