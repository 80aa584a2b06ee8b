/* Addresses, ranges, numbers and quoting: what parses must print and parse back to itself. */
#include "fuzz.h"

#include "base/parse.h"
#include "base/span.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>

static void require(bool holds)
{
    if (!holds)
        abort();
}

static void check_addresses(const char *text)
{
    struct endpoint endpoints[2];
    struct cidr ranges[2];
    struct error err;

    if (endpoint_parse(text, &endpoints[0], &err))
        require(endpoint_parse(endpoint_text(&endpoints[0]).text, &endpoints[1], &err) &&
                endpoint_equal(&endpoints[0], &endpoints[1]));
    else
        require(!strchr(err.text, '\n') && utf8_valid(err.text, strlen(err.text)));
    if (cidr_parse(text, &ranges[0], &err))
        require(cidr_parse(cidr_text(&ranges[0]).text, &ranges[1], &err) &&
                cidr_equal(&ranges[0], &ranges[1]) && cidr_contains(&ranges[0], &ranges[0].ip));
}

static void check_span(const char *text)
{
    struct cidr parts[SPAN_CIDRS_MAX];
    struct span spans[2];
    struct error err;

    if (!span_parse(text, &spans[0], &err))
        return;
    require(span_parse(span_text(&spans[0]).text, &spans[1], &err) &&
            ip_equal(&spans[0].first, &spans[1].first) && ip_equal(&spans[0].last, &spans[1].last));
    for (size_t i = span_split(&spans[0], parts); i-- > 0;)
        require(span_has_part(&spans[0], &parts[i]));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = strndup((const char *)data, size);
    char safe[64];
    struct error err;
    uint64_t value;

    require(text != NULL);
    check_addresses(text);
    check_span(text);
    require(!parse_duration(text, NS_PER_S, &value, &err) || value < NEVER / 2);
    require(!parse_number(text, 5, 500, &value, &err) || (value >= 5 && value <= 500));
    parse_bytes(text, &value, &err);
    nearest_offer(&(struct nearest){ .typed = text }, "max_sessions");
    text_defuse(safe, sizeof safe, (const char *)data, size);
    require(utf8_valid(safe, strlen(safe)) && !strpbrk(safe, "\n\r\033"));
    free(text);
    return 0;
}
