/* Any log that is accepted gives a spec that is accepted, and a scenario. */
#include "fuzz.h"

#include "netem/fit/timeline.h"
#include "netem/spec.h"

#include <stdlib.h>
#include <string.h>

static void check_fit(const struct line *line)
{
    struct link_spec *spec;
    char text[FIT_SPEC_BYTES];
    struct error err;
    struct fit fit;
    FILE *nowhere = fopen("/dev/null", "we");

    if (!nowhere || !fit_line(line, &fit) ||
        !link_spec_parse(fit_spec(&fit, text), NULL, &spec, &err))
        abort();
    link_spec_unref(spec);
    if (line->probes)
        fit_write_scenario(line, 4, nowhere);
    fclose(nowhere);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = calloc(1, size + 1);
    struct error err;
    struct line line;

    if (!text)
        return 0;
    memcpy(text, data, size);
    if (line_read(text, size, &line, &err))
        check_fit(&line);
    line_fini(&line);
    free(text);
    return 0;
}
