/* `midlane inspect FILE`: decodes a capture, as --inspect decodes live traffic. */
#include "cli/cmd_inspect.h"

#include "base/terminal.h"
#include "cli/flags/flags.h"
#include "cli/serve.h"

#include "base/parse.h"
#include "games/game.h"
#include "inspect/offline.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct choices {
    struct inspector_settings settings;
    const char *port;
    const char *protocol;
    bool no_color;
};

static void write_line(void *arg, const char *line, size_t len)
{
    fwrite(line, 1, len, arg);
}

/* Returns EXIT_SUCCESS, or the status of a usage error that it has printed. */
static int check_choices(const struct choices *choices, struct offline *offline)
{
    uint64_t port = 0;
    struct error err;

    if (choices->port && !parse_number(choices->port, 1, UINT16_MAX, &port, &err))
        return flags_refuse("port", &err);
    if (!game_parse(choices->protocol, &offline->game, &err))
        return flags_refuse("protocol", &err);
    if (choices->settings.only && !message_list_check(choices->settings.only, &err))
        return flags_refuse("only", &err);
    if (choices->settings.hide && !message_list_check(choices->settings.hide, &err))
        return flags_refuse("hide", &err);
    offline->port = (uint16_t)port;
    return EXIT_SUCCESS;
}

static void tell_skips(const struct skips *skips)
{
    char text[SKIPS_TEXT_MAX];
    struct writer w = writer_of(text, sizeof text);

    skips_write(&w, skips);
    fprintf(stderr, "midlane: skipped what it cannot read as UDP: %s\n", writer_finish(&w));
}

static bool inspect_file(const char *path, struct offline *offline, struct error *err)
{
    FILE *file = strcmp(path, "-") == 0 ? stdin : fopen(path, "rbe");
    struct stat status;
    bool ok;

    if (!file)
        return error_errno(err, "cannot read \"%s\"", path);
    /* What tcpdump pipes in is wanted as it comes. */
    if (fstat(fileno(file), &status) == 0 && !S_ISREG(status.st_mode))
        setlinebuf(stdout);
    ok = offline_read(offline, file, err) || error_prefix(err, "%s: ", path);
    fclose(file);
    if (fflush(stdout) != 0 || ferror(stdout))
        return error_errno(err, "cannot write the output");
    if (offline->not_udp.kind_count > 0)
        tell_skips(&offline->not_udp);
    if (offline->skipped > 0 && (offline->shown == 0 || !offline->port))
        fprintf(stderr,
                "midlane: skipped %" PRIu64 " datagrams with no handshake in the capture (--port N "
                "decodes a connection begun midway, and --protocol raw lists all)\n",
                offline->skipped);
    else if (offline->unknown > 0 && offline->game != &raw_game)
        fprintf(stderr,
                "midlane: %" PRIu64 " datagrams with no handshake in the capture are not decoded "
                "(--port N decodes a connection begun midway)\n",
                offline->unknown);
    else if (ok && offline->shown == 0 && offline->not_udp.kind_count == 0)
        fprintf(stderr, "midlane: the capture holds no UDP datagrams\n");
    return ok;
}

static const char *write_game_help(struct writer w)
{
    const char *before = "The game on that port: ";

    for (size_t i = 0; game_list[i]; i++) {
        if (game_list[i]->dissector) {
            writer_printf(&w, "%s%s", before, game_list[i]->name);
            before = ", ";
        }
    }
    writer_text(&w, " or raw");
    return writer_finish(&w);
}

int cmd_inspect(int argc, char **argv)
{
    struct choices choices = { .settings = { .write = write_line, .arg = stdout },
                               .protocol = auto_game.name };
    char game_help[256];
    struct inspector_settings *settings = &choices.settings;
    const struct flag flags[] = {
        { "port", 'p', "N", "The server's port, for connections begun midway", &choices.port },
        { "protocol", 0, "NAME", write_game_help(writer_of(game_help, sizeof game_help)),
          &choices.protocol },
        { "json", 0, NULL, "Print a JSON object for each message", NULL, &settings->json },
        { "raw", 0, NULL, "Add each body in hex", NULL, &settings->raw },
        { "only", 0, "NAMES", "Show only these messages", &settings->only },
        { "hide", 0, "NAMES", "Leave these messages out", &settings->hide },
        { "secrets", 0, NULL, "Show passwords and timeout codes", NULL, &settings->secrets },
        { "no-color", 0, NULL, "Use no colour, even on a terminal", NULL, &choices.no_color },
        { "inspect-json", 0, NULL, "The same as --json", NULL, &settings->json },
        { "inspect-raw", 0, NULL, "The same as --raw", NULL, &settings->raw },
        { "inspect-only", 0, "NAMES", "The same as --only", &settings->only },
        { "inspect-hide", 0, "NAMES", "The same as --hide", &settings->hide },
        { "inspect-secrets", 0, NULL, "The same as --secrets", NULL, &settings->secrets },
    };
    const struct usage usage = {
        .name = "midlane inspect",
        .synopsis = "FILE [FLAGS]",
        .about = "Decode the DDNet and id Tech 3 traffic in a pcap or pcapng file (- for stdin).",
        .flags = flags,
        .flag_count = ARRAY_LEN(flags),
        .min_arguments = 1,
        .max_arguments = 1,
    };
    struct offline offline = { 0 };
    struct arguments arguments;
    struct error err;
    int status;
    bool ok;

    if (!flags_parse(&usage, argc, argv, &arguments, &status) ||
        (status = check_choices(&choices, &offline)) != EXIT_SUCCESS)
        return status;
    settings->color = color_wanted(STDOUT_FILENO, choices.no_color);
    offline.inspector = inspector_new(settings);
    ok = offline.inspector ? inspect_file(arguments.items[0], &offline, &err)
                           : error_no_memory(&err);
    inspector_free(offline.inspector);
    return ok ? EXIT_SUCCESS : fail(EXIT_FAILURE, &err);
}
