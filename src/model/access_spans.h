/* A route's allow, deny and exempt lists, reduced to the one list of whom they refuse. */
#pragma once

#include "base/span.h"
#include "model/access.h"

typedef void span_visit(void *arg, const struct span *span);

/* Visits what access_allows() refuses, as spans that do not touch: in order, IPv4 first. */
void access_each_refused(const struct access_policy *access, span_visit *visit, void *arg);
/* Whether it has neither an allow list nor a deny list. */
bool access_is_open(const struct access_policy *access);
/* Whether the two share their lists, as routes do that inherit them. */
bool access_shares_lists(const struct access_policy *a, const struct access_policy *b);
