/* Link specs and links on a simulated clock. */
#pragma once

#include "netem/link.h"

/* Every trace=FILE reads as this text, which must outlive the result. */
struct link_spec_files test_trace_files(const char *text);
/* Fails the test if the spec is refused. `trace` may be NULL. */
struct link_spec *test_link_spec(const char *text, const char *trace);

/* A link, born at TEST_LINK_BORN_NS, that numbers what it is offered and tags it likewise. */
struct test_link {
    struct link *link;
    struct link_budget budget;
    uint64_t offered;
};

/* Not zero, so that nothing passes by mistaking the clock for the session's age. */
#define TEST_LINK_BORN_NS (12345 * NS_PER_S + 678)

void test_link_init(struct test_link *t, const char *spec, const char *trace, uint64_t seed);
/* Checks that the budget gets back all that it lent. */
void test_link_fini(struct test_link *t);

/* From here on, times count from the link's birth. A datagram is `len` zero bytes. */
void test_link_set(struct test_link *t, const char *spec, uint64_t at_ns);
struct link_outcome test_link_offer(struct test_link *t, size_t len, uint64_t at_ns);
/* Checks that this packet is the next out, and leaves at exactly this time. */
void test_link_expect(struct test_link *t, uint64_t number, uint64_t at_ns);
/* Offers a datagram and empties the link again. */
struct link_outcome test_link_pass(struct test_link *t, size_t len, uint64_t at_ns);
