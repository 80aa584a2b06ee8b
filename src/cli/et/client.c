#include "cli/et/client.h"

#include "base/clock.h"
#include "base/json.h"
#include "base/parse.h"
#include "base/text.h"
#include "cli/et/key.h"
#include "cli/flags/flags.h"
#include "cli/serve.h"
#include "http/client.h"
#include "store/fields.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    GAME_PORT = 27960,
    /* Each try asks the game server twice, and a stock one answers once a second. */
    RETRY_S = 3,
    OWN_FLAGS_MAX = 3,
};

/* What was typed, and the connection that it leads to. */
struct job {
    struct arguments arguments;
    const char *control;
    const char *key_path;
    const char *port;
    const char *name;
    const char *wait;
    const char *minutes;
    bool json;
    struct key_file key;
    struct http_client client;
    struct http_answer answer;
    struct error err;
    bool misused; /* The command line is at fault. */
};

struct shown {
    char text[4 * (REASON_MAX + 1)];
};

/* Names and reasons are other people's text. */
static struct shown show(json_t *object, const char *field)
{
    json_t *value = json_object_get(object, field);
    struct shown shown;

    text_defuse(shown.text, sizeof shown.text,
                json_is_string(value) ? json_string_value(value) : "", json_string_length(value));
    return shown;
}

static json_int_t number(json_t *object, const char *field)
{
    return json_integer_value(json_object_get(object, field));
}

static struct time_text show_time(json_t *object, const char *field)
{
    json_int_t seconds = MAX(0, MIN(number(object, field), TIME_MS_MAX / MS_PER_S));
    struct time_text text = time_text(seconds * MS_PER_S);

    snprintf(text.text + strcspn(text.text, "."), sizeof "Z", "Z");
    return text;
}

static bool call(struct job *job, const char *method, const char *path, const json_t *body)
{
    http_answer_fini(&job->answer);
    if (http_client_call(&job->client, method, path, body, &job->answer, &job->err))
        return true;
    if (job->answer.status == 401 && job->client.bearer == job->key.key)
        error_set(&job->err, "the relay does not know the key in %s (run midlane et register)",
                  job->key.path.text);
    return false;
}

static bool print_json(const struct job *job)
{
    if (job->json) {
        json_dumpf(job->answer.json, stdout, JSON_INDENT(2) | JSON_ENSURE_ASCII);
        putchar('\n');
    }
    return job->json;
}

static bool run_status(struct job *job)
{
    json_t *server;

    if (!call(job, "GET", "/server", NULL))
        return false;
    server = job->answer.json;
    if (!print_json(job))
        printf("name      %s\nport      %" JSON_INTEGER_FORMAT
               "\nupstream  %s\nsince     %s\nalive     %s\n",
               show(server, "name").text, number(server, "port"), show(server, "upstream").text,
               show_time(server, "since").text,
               json_is_true(json_object_get(server, "alive")) ? "yes" : "no");
    return true;
}

static bool run_sessions(struct job *job)
{
    if (!call(job, "GET", "/sessions", NULL))
        return false;
    if (print_json(job))
        return true;
    printf("%-22s %-22s %s\n", "CLIENT", "THE SERVER SEES", "SINCE");
    for (size_t i = 0; i < json_array_size(job->answer.json); i++) {
        json_t *session = json_array_get(job->answer.json, i);

        printf("%-22s %-22s %s\n", show(session, "client").text, show(session, "source").text,
               show_time(session, "since").text);
    }
    return true;
}

static struct time_text ban_end(json_t *ban)
{
    return number(ban, "until") ? show_time(ban, "until") : (struct time_text){ "lifted" };
}

static bool run_bans(struct job *job)
{
    if (!call(job, "GET", "/bans", NULL))
        return false;
    if (print_json(job))
        return true;
    printf("%-18s %-21s %s\n", "IP", "UNTIL", "REASON");
    for (size_t i = 0; i < json_array_size(job->answer.json); i++) {
        json_t *ban = json_array_get(job->answer.json, i);

        printf("%-18s %-21s %s\n", show(ban, "ip").text, ban_end(ban).text,
               show(ban, "reason").text);
    }
    return true;
}

/* Takes the body's reference. */
static bool call_on_ban(struct job *job, const char *method, json_t *body)
{
    char *ip = http_client_escape(job->arguments.items[0]);
    char path[256];
    bool ok;

    snprintf(path, sizeof path, "/bans/%s", ip);
    ok = call(job, method, path, body);
    free(ip);
    json_decref(body);
    return ok;
}

/* Puts `what` in front of the error that is there. */
static bool misused(struct job *job, const char *what)
{
    job->misused = true;
    return error_prefix(&job->err, "%s ", what);
}

static bool run_ban(struct job *job)
{
    char reason[REASON_MAX + 1];
    struct writer words = writer_of(reason, sizeof reason);
    uint64_t minutes = 0;

    if (job->minutes && !parse_number(job->minutes, 1, INT32_MAX, &minutes, &job->err))
        return misused(job, "--minutes");
    for (size_t i = 1; i < job->arguments.count; i++)
        writer_printf(&words, i > 1 ? " %s" : "%s", job->arguments.items[i]);
    if (words.full || words.len > REASON_MAX) {
        error_set(&job->err, "is longer than %d bytes", REASON_MAX);
        return misused(job, "the reason");
    }
    if (!call_on_ban(job, "PUT",
                     json_pack("{s:o, s:o*}", "reason", json_text(writer_finish(&words)), "minutes",
                               minutes ? json_count(minutes) : NULL)))
        return false;
    printf("Banned %s until %s.\n", show(job->answer.json, "ip").text,
           ban_end(job->answer.json).text);
    return true;
}

static bool run_unban(struct job *job)
{
    if (!call_on_ban(job, "DELETE", NULL))
        return false;
    printf("Unbanned %s.\n", job->arguments.items[0]);
    return true;
}

static bool run_leave(struct job *job)
{
    if (!call(job, "DELETE", "/server", NULL))
        return false;
    puts("The server has left the relay; its port is free and its bans are gone.");
    return true;
}

/* Without an IP address, the relay takes the one that the call comes from. */
static bool parse_upstream(const char *text, struct addr *out, bool *has_ip, struct error *err)
{
    uint64_t port = GAME_PORT;

    *has_ip = text && strpbrk(text, ".:");
    if (*has_ip)
        return addr_parse(text, out, err);
    if (text && !parse_number(text, 1, UINT16_MAX, &port, err))
        return false;
    *out = (struct addr){ .port = (uint16_t)port };
    return true;
}

/* Registering a second server with the first one's key would take the first off the relay. */
static bool key_is_free_for(struct job *job, const struct addr *upstream, bool has_ip)
{
    struct addr named;

    if (!call(job, "GET", "/server", NULL) ||
        !addr_parse(show(job->answer.json, "upstream").text, &named, &job->err) ||
        (named.port == upstream->port && (!has_ip || ip_equal(&named.ip, &upstream->ip))))
        return true;
    return error_set(&job->err,
                     "the key in %s names the server at %s (give this one its own --key-file, or "
                     "run midlane et leave)",
                     job->key.path.text, addr_text(&named).text);
}

static bool await_proof(struct job *job, const json_t *body, uint64_t wait_ns)
{
    struct et_key_hash hash = et_key_hash(job->key.key);
    uint64_t end_ns = clock_now_ns() + wait_ns;
    struct error told = { "" };

    printf("The key is in %s. Type this in the game server's console:\n\n"
           "    sets " ET_PROOF_CVAR " %s\n\n",
           job->key.path.text, et_fingerprint(&hash).text);
    fflush(stdout);
    while (!call(job, "PUT", "/server", body)) {
        if (job->answer.status != 403 || clock_now_ns() >= end_ns)
            return false;
        if (strcmp(told.text, job->err.text) != 0)
            fprintf(stderr, "Waiting: %s\n", job->err.text);
        told = job->err;
        sleep(RETRY_S);
    }
    printf("Registered %s on port %" JSON_INTEGER_FORMAT ". Now type this there:\n\n"
           "    set " ET_PROOF_CVAR " \"\"\n",
           show(job->answer.json, "upstream").text, number(job->answer.json, "port"));
    return true;
}

static bool run_register(struct job *job)
{
    struct addr upstream;
    uint64_t port;
    uint64_t wait_ns;
    bool has_ip;
    char *token;
    json_t *body;
    bool ok;

    if (!job->port) {
        error_set(&job->err, "is required: the public port to ask for, such as 27961");
        return misused(job, "--port");
    }
    if (!parse_number(job->port, 1, UINT16_MAX, &port, &job->err))
        return misused(job, "--port");
    if (!parse_duration(job->wait ? job->wait : "300", NS_PER_S, &wait_ns, &job->err))
        return misused(job, "--wait");
    if (!parse_upstream(job->arguments.items[0], &upstream, &has_ip, &job->err))
        return misused(job, "the game server");
    token = et_token_read(&job->err);
    job->misused = !token;
    if (!token)
        return false;
    /* A new key is kept before it is used, but a new --control only once it has worked. */
    ok = job->key.exists ? key_is_free_for(job, &upstream, has_ip)
                         : key_file_write(&job->key, &job->err);
    body = json_pack("{s:o, s:i, s:s*, s:i, s:s}", "name", json_text(job->name ? job->name : ""),
                     "port", (int)port, "upstream_ip", has_ip ? ip_text(&upstream.ip).text : NULL,
                     "upstream_port", upstream.port, "key", job->key.key);
    job->client.bearer = token;
    ok = ok && (body ? await_proof(job, body, wait_ns) : error_no_memory(&job->err));
    ok = ok && (!job->control || key_file_write(&job->key, &job->err));
    json_decref(body);
    free(token);
    return ok;
}

enum own_flags { NO_FLAGS, LIST_FLAGS, BAN_FLAGS, REGISTER_FLAGS };

static const struct subcommand {
    const char *name;
    bool (*run)(struct job *job);
    const char *summary;
    const char *synopsis;
    enum own_flags flags;
    size_t min_arguments;
    size_t max_arguments;
} subcommands[] = {
    { "register", run_register, "Publish a game server, by default port 27960 of this machine",
      "[[IP:]PORT] --control ADDR --port N [FLAGS]", REGISTER_FLAGS, 0, 1 },
    { "status", run_status, "Show the registration", "[FLAGS]", LIST_FLAGS },
    { "sessions", run_sessions, "List the players' real addresses", "[FLAGS]", LIST_FLAGS },
    { "bans", run_bans, "List the bans", "[FLAGS]", LIST_FLAGS },
    { "ban", run_ban, "Disconnect an address and keep it out", "IP [REASON] [FLAGS]", BAN_FLAGS, 1,
      SIZE_MAX },
    { "unban", run_unban, "Lift a ban", "IP [FLAGS]", NO_FLAGS, 1, 1 },
    { "leave", run_leave, "Take the server off the relay, and drop its bans", "[FLAGS]" },
};

static bool parse(const struct subcommand *subcommand, struct job *job, int argc, char **argv,
                  int *status)
{
    const struct flag own[][OWN_FLAGS_MAX] = {
        [LIST_FLAGS] = { { "json", 0, NULL, "Print the API's answer", NULL, &job->json } },
        [BAN_FLAGS] = { { "minutes", 0, "N", "How long [default: until lifted]", &job->minutes } },
        [REGISTER_FLAGS] = { { "port", 0, "N", "The public port to ask for", &job->port },
                             { "name", 0, "TEXT", "A name for the relay's log", &job->name },
                             { "wait", 0, "SECONDS",
                               "How long to wait for the console line [default: 300]",
                               &job->wait } },
    };
    struct flag flags[2 + OWN_FLAGS_MAX] = {
        { "control", 0, "ADDR", "The relay's control API [default: the one in the key file]",
          &job->control },
        { "key-file", 0, "FILE",
          "Where this server's key is kept [default: ~/.local/state/midlane/et-key.json]",
          &job->key_path },
    };
    char name[32];
    struct usage usage = { .name = name,
                           .synopsis = subcommand->synopsis,
                           .about = subcommand->summary,
                           .flags = flags,
                           .flag_count = 2,
                           .min_arguments = subcommand->min_arguments,
                           .max_arguments = subcommand->max_arguments };

    snprintf(name, sizeof name, "midlane et %s", subcommand->name);
    for (size_t i = 0; i < OWN_FLAGS_MAX && own[subcommand->flags][i].name; i++)
        flags[usage.flag_count++] = own[subcommand->flags][i];
    if (subcommand->run == run_register)
        usage.epilogue = "The relay's token must be in $" ET_TOKEN_VARIABLE ".";
    return flags_parse(&usage, argc, argv, &job->arguments, status);
}

static bool run(const struct subcommand *subcommand, struct job *job)
{
    struct key_file *key = &job->key;

    if (!key_file_read(key, job->key_path, &job->err))
        return false;
    if (!key->exists && subcommand->run != run_register)
        return error_set(&job->err,
                         "there is no key in %s (run midlane et register, or give --key-file)",
                         key->path.text);
    if (job->control)
        text_copy(key->control, sizeof key->control, job->control);
    if (!key->control[0]) {
        error_set(&job->err, "is required: the relay's tunnel address, such as 10.66.0.1:8960");
        return misused(job, "--control");
    }
    if (!http_client_init(&job->client, key->control, key->key, &job->err))
        return misused(job, "--control");
    return subcommand->run(job);
}

bool et_client_run(int argc, char **argv, int *status)
{
    struct nearest nearest = { .typed = argv[0] };
    struct job job = { 0 };

    for (size_t i = 0; i < ARRAY_LEN(subcommands); i++) {
        nearest_offer(&nearest, subcommands[i].name);
        if (strcmp(argv[0], subcommands[i].name) != 0)
            continue;
        if (parse(&subcommands[i], &job, argc, argv, status))
            *status = run(&subcommands[i], &job)
                          ? EXIT_SUCCESS
                          : fail(job.misused ? EXIT_USAGE : EXIT_FAILURE, &job.err);
        http_answer_fini(&job.answer);
        return true;
    }
    if (!nearest.best || strpbrk(argv[0], ":-"))
        return false;
    error_set(&job.err, "\"%s\" is not a subcommand (did you mean \"%s\"?)", argv[0], nearest.best);
    *status = fail(EXIT_USAGE, &job.err);
    return true;
}

const char *et_client_describe(char *out, size_t size)
{
    struct writer w = writer_of(out, size);

    writer_text(&w, "Subcommands, for a game server's admin (each has its own --help):");
    for (size_t i = 0; i < ARRAY_LEN(subcommands); i++)
        writer_printf(&w, "\n  %-9s %s", subcommands[i].name, subcommands[i].summary);
    return writer_finish(&w);
}
