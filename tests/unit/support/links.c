#include "support/links.h"

#include "support/test.h"

#include <stdlib.h>
#include <string.h>

static char *read_trace(void *arg, const char *path, size_t max_len, size_t *len, struct error *err)
{
    (void)max_len;
    if (!arg) {
        error_set(err, "cannot read \"%s\"", path);
        return NULL;
    }
    *len = strlen(arg);
    return strdup(arg);
}

struct link_spec_files test_trace_files(const char *text)
{
    return (struct link_spec_files){ read_trace, (void *)text };
}

struct link_spec *test_link_spec(const char *text, const char *trace)
{
    struct link_spec_files files = test_trace_files(trace);
    struct link_spec *spec;
    struct error err;

    if (!link_spec_parse(text, &files, &spec, &err))
        fail_msg("%s: %s", text, err.text);
    return spec;
}

void test_link_init(struct test_link *t, const char *spec, const char *trace, uint64_t seed)
{
    struct link_spec *parsed = test_link_spec(spec, trace);

    *t = (struct test_link){ .budget.max = 256 << 20 };
    t->link = link_new(parsed, seed, TEST_LINK_BORN_NS, &t->budget);
    assert_non_null(t->link);
    link_spec_unref(parsed);
}

void test_link_fini(struct test_link *t)
{
    link_free(t->link);
    assert_int_equal(t->budget.held, 0);
}

void test_link_set(struct test_link *t, const char *spec, uint64_t at_ns)
{
    struct link_spec *parsed = test_link_spec(spec, NULL);

    link_set(t->link, parsed, TEST_LINK_BORN_NS + at_ns);
    link_spec_unref(parsed);
}

struct link_outcome test_link_offer(struct test_link *t, size_t len, uint64_t at_ns)
{
    static const uint8_t zeros[DATAGRAM_MAX];
    uint64_t number = ++t->offered;

    return link_offer(t->link, &(struct link_datagram){ zeros, len, number, number },
                      TEST_LINK_BORN_NS + at_ns);
}

void test_link_expect(struct test_link *t, uint64_t number, uint64_t at_ns)
{
    struct packet *packet;

    assert_int_equal(link_deadline(t->link) - TEST_LINK_BORN_NS, at_ns);
    assert_null(link_take(t->link, TEST_LINK_BORN_NS + at_ns - 1));
    packet = link_take(t->link, TEST_LINK_BORN_NS + at_ns);
    assert_int_equal(packet ? packet->tag : 0, number);
    free(packet);
}

struct link_outcome test_link_pass(struct test_link *t, size_t len, uint64_t at_ns)
{
    struct link_outcome outcome = test_link_offer(t, len, at_ns);

    while (link_queued(t->link))
        free(link_take(t->link, NEVER));
    return outcome;
}
