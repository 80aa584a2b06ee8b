/* `midlane inputs`: prints recorded inputs as JSON lines. */
#include "cli/cmd_inputs.h"

#include "base/clock.h"
#include "base/parse.h"
#include "cli/flags/flags.h"
#include "cli/serve.h"
#include "store/nats/inputs.h"
#include "store/store.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct printer {
    bool with_time;
    int failure; /* An errno. */
};

static bool print_input(void *arg, json_t *input, int64_t time_ms)
{
    struct printer *printer = arg;

    if (printer->with_time)
        json_object_set_new(input, "time", json_string(time_text(time_ms).text));
    if (json_dumpf(input, stdout, JSON_COMPACT | JSON_ENSURE_ASCII) != 0 || puts("") == EOF)
        printer->failure = errno;
    return !printer->failure;
}

static bool flush(void *arg)
{
    struct printer *printer = arg;

    if (!printer->failure && fflush(stdout) != 0)
        printer->failure = errno;
    return !printer->failure;
}

static bool parse_client(const char *text, struct inputs_query *query, struct error *err)
{
    struct addr client;

    query->has_range = true;
    if (span_parse(text, &query->range, err))
        return true;
    if (!addr_parse(text, &client, err) || client.port == 0)
        return error_set(err, "\"%.100s\" is not a client (use 192.0.2.1:5000, 192.0.2.1 or %s)",
                         text, "192.0.2.0/24");
    query->range = span_of_ip(&client.ip);
    query->port = client.port;
    return true;
}

static bool check_instance(const char *name, struct error *err)
{
    return (name[0] && strlen(name) <= INSTANCE_NAME_MAX) ||
           error_set(err, "\"%.100s\" is not an instance's name (1 to %d bytes)", name,
                     INSTANCE_NAME_MAX);
}

static int print_inputs(const struct inputs_query *query, struct printer *printer)
{
    const struct inputs_sink sink = { printer, print_input, flush };
    struct error err = { NO_NATS_TEXT };
    bool ok = HAS_NATS && inputs_read(query, &sink, &err);

    /* A reader that has had enough, such as head, is no failure. */
    if (!flush(printer) && printer->failure != EPIPE) {
        errno = printer->failure;
        ok = error_errno(&err, "cannot write to standard output");
    }
    return ok ? EXIT_SUCCESS : fail(EXIT_FAILURE, &err);
}

int cmd_inputs(int argc, char **argv)
{
    struct inputs_query query = { 0 };
    struct printer printer = { 0 };
    const char *client = NULL;
    const char *since = NULL;
    const struct flag flags[] = {
        { "nats", 0, "URL", "The NATS server that the instances record to", &query.url },
        { "client", 0, "ADDR", "Only this client: IP:PORT, an IP or a range", &client },
        { "since", 0, "TIME", "Only the last 30s, 10m or 1h (default: all that is kept)", &since },
        { "instance", 0, "NAME", "Only what this instance recorded", &query.instance },
        { "follow", 'f', NULL, "Keep printing inputs as they arrive", NULL, &query.follow },
        { "time", 0, NULL, "Add \"time\", when NATS stored each input", NULL, &printer.with_time },
    };
    const struct usage usage = {
        .name = "midlane inputs",
        .synopsis = "--nats URL [FLAGS]",
        .about = "Print the inputs of DDNet players as JSON lines, oldest first.",
        .flags = flags,
        .flag_count = ARRAY_LEN(flags),
    };
    struct error err;
    int status;

    if (!flags_parse(&usage, argc, argv, NULL, &status))
        return status;
    if (!query.url) {
        error_set(&err, "a URL is needed (such as nats://127.0.0.1:4222)");
        return flags_refuse("nats", &err);
    }
    if (client && !parse_client(client, &query, &err))
        return flags_refuse("client", &err);
    if (since && !parse_duration(since, NS_PER_S, &query.since_ns, &err))
        return flags_refuse("since", &err);
    if (query.instance && !check_instance(query.instance, &err))
        return flags_refuse("instance", &err);
    if (since)
        query.since_ns = MAX(query.since_ns, 1);
    return print_inputs(&query, &printer);
}
