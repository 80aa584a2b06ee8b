#include "cli/ctl/watch.h"

#include "base/clock.h"
#include "base/text.h"
#include "cli/ctl/answer.h"
#include "model/traffic.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

static bool is_plain_word(const char *text)
{
    for (const char *c = text; *c; c++)
        if (*c <= ' ' || *c > '~' || *c == '"' || *c == '\\' || *c == '=')
            return false;
    return *text != '\0';
}

/* Quoted unless it is one plain word, so that a player's text cannot pass for further fields. */
static void print_field(const char *key, const json_t *value)
{
    const char *text = json_string_value(value);
    char quoted[8192];
    struct writer w = writer_of(quoted, sizeof quoted);

    putchar(' ');
    ctl_print_text(key);
    putchar('=');
    if (!text) {
        json_dumpf(value, stdout,
                   JSON_COMPACT | JSON_ENCODE_ANY | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(15));
    } else if (is_plain_word(text)) {
        fputs(text, stdout);
    } else {
        text_quote(&w, text, json_string_length(value));
        fputs(writer_finish(&w), stdout);
    }
}

static void print_fields(json_t *object)
{
    const char *key;
    json_t *value;

    json_object_foreach (object, key, value) {
        if (strcmp(key, "sanction") == 0)
            print_fields(value);
        else if (!json_is_null(value) && !json_is_false(value))
            print_field(key, value);
    }
}

/* Takes out of the event what it has printed, and what would clutter every message of a session. */
static void print_heading(json_t *event)
{
    static const char *const of_message[] = { "direction", "message", "route", "session",
                                              "client",    "server",  "number" };
    double seconds = json_number_value(json_object_get(event, "time"));

    printf("%s ", time_text(llround(seconds * MS_PER_S)).text);
    if (strcmp(ctl_text(event, "event"), "message") == 0) {
        ctl_print_text(ctl_text(event, "direction"));
        putchar(' ');
        ctl_print_text(ctl_text(event, "message"));
        for (size_t i = 0; i < ARRAY_LEN(of_message); i++)
            json_object_del(event, of_message[i]);
    } else {
        ctl_print_text(ctl_text(event, "event"));
    }
    json_object_del(event, "time");
    json_object_del(event, "event");
}

static bool print_event(void *arg, const char *line)
{
    static const char prefix[] = "data: ";
    const struct ctl *ctl = arg;
    json_t *event = NULL;

    if (strncmp(line, prefix, strlen(prefix)) == 0)
        event = json_loads(line + strlen(prefix), JSON_ALLOW_NUL, NULL);
    if (!event)
        return true;
    if (ctl->json) {
        ctl_print_json(event);
    } else {
        print_heading(event);
        print_fields(event);
        putchar('\n');
    }
    json_decref(event);
    return fflush(stdout) == 0;
}

bool ctl_events(struct ctl *ctl)
{
    const char *target;

    if ((ctl->given[CTL_ONLY] || ctl->given[CTL_HIDE]) && !ctl->given[CTL_SESSION])
        return ctl_misused(ctl, "--only and --hide choose among one session's messages (add "
                                "--session ID)");
    ctl_path(ctl, "/v1/events", NULL);
    ctl_query(ctl, "route", ctl->flags[CTL_ROUTE]);
    ctl_query(ctl, "session", ctl->flags[CTL_SESSION]);
    ctl_query(ctl, "only", ctl->flags[CTL_ONLY]);
    ctl_query(ctl, "hide", ctl->flags[CTL_HIDE]);
    target = ctl_target(ctl);
    return target && http_client_stream(&ctl->client, target, print_event, ctl, &ctl->err);
}

static void add_counts(struct ctl_table *table, const json_t *stats, const char *title,
                       const char *path)
{
    ctl_table_row(table);
    ctl_table_text(table, title);
    ctl_table_printf(table, "%lld", ctl_count(ctl_member(stats, "up"), path));
    ctl_table_printf(table, "%lld", ctl_count(ctl_member(stats, "down"), path));
}

static void add_drops(struct ctl_table *table, const json_t *stats)
{
    add_counts(table, stats, "dropped", "dropped");
    for (enum drop reason = DROP_NONE; reason < DROP_REASONS; reason++) {
        char title[64];
        char path[64];

        snprintf(title, sizeof title, "  %s", drop_name(reason));
        snprintf(path, sizeof path, "drops.%s", drop_name(reason));
        if (ctl_count(ctl_member(stats, "up"), path) || ctl_count(ctl_member(stats, "down"), path))
            add_counts(table, stats, title, path);
    }
}

static void add_delay(struct ctl_table *table, const json_t *stats, const char *figure)
{
    ctl_table_row(table);
    ctl_table_printf(table, "delay %s", figure);
    for (enum direction d = UP; d <= DOWN; d++) {
        const json_t *delays = ctl_member(ctl_member(stats, direction_name(d)), "delay_ms");

        if (ctl_count(delays, "count"))
            ctl_table_printf(table, "%.1f ms", json_number_value(ctl_member(delays, figure)));
        else
            ctl_table_text(table, NULL);
    }
}

bool ctl_stats(struct ctl *ctl)
{
    static const char *const titles[] = { "DATAGRAMS", "UP", "DOWN", NULL };
    static const char *const counts[] = { "received", "duplicated", "made", "forwarded", "queued" };
    static const char *const figures[] = { "p50", "p99", "max" };
    struct ctl_table table = { 0 };
    const json_t *stats;

    ctl_path(ctl, "/v1/stats", NULL);
    ctl_query(ctl, "route", ctl->flags[CTL_ROUTE]);
    if (!ctl_call(ctl, "GET", NULL))
        return false;
    if (ctl_printed_json(ctl))
        return true;
    stats = ctl->answer.json;
    printf("up for %s; sessions: %lld now, %lld in all\n\n",
           ctl_age_text(json_number_value(ctl_member(stats, "uptime_s"))).text,
           ctl_count(stats, "sessions"), ctl_count(stats, "sessions_opened"));
    ctl_table_heading(&table, titles);
    for (size_t i = 0; i < ARRAY_LEN(counts); i++)
        add_counts(&table, stats, counts[i], counts[i]);
    add_drops(&table, stats);
    for (size_t i = 0; i < ARRAY_LEN(figures); i++)
        add_delay(&table, stats, figures[i]);
    ctl_table_print(&table);
    return true;
}

bool ctl_metrics(struct ctl *ctl)
{
    if (ctl->json)
        return ctl_misused(ctl, "the metrics are Prometheus text (for JSON, use stats --json)");
    if (!ctl_get(ctl, "/metrics", NULL))
        return false;
    if (ctl->answer.text)
        fputs(ctl->answer.text, stdout);
    return true;
}

static void add_preset(struct ctl_table *table, const json_t *preset)
{
    ctl_table_text(table, ctl_text(preset, "name"));
    ctl_table_text(table, ctl_text(preset, "spec"));
}

bool ctl_presets(struct ctl *ctl)
{
    static const char *const titles[] = { "PRESET", "SPEC", NULL };

    return ctl_get(ctl, "/v1/presets", NULL) && ctl_print_rows(ctl, titles, add_preset);
}

static void add_rule(struct ctl_table *table, const json_t *rule)
{
    ctl_table_text(table, ctl_text(rule, "name"));
    ctl_table_text(table, ctl_text(rule, "message"));
    ctl_table_text(table, ctl_text(rule, "action"));
    ctl_table_value(table, ctl_member(rule, "hits"));
}

bool ctl_rules(struct ctl *ctl)
{
    static const char *const titles[] = { "RULE", "MESSAGE", "ACTION", "HITS", NULL };

    return ctl_get(ctl, "/v1/rules", NULL) && ctl_print_rows(ctl, titles, add_rule);
}

bool ctl_health(struct ctl *ctl)
{
    if (!ctl_get(ctl, "/healthz", NULL))
        return false;
    if (!ctl_printed_json(ctl))
        ctl_say("%s", ctl_text(ctl->answer.json, "status"));
    return true;
}
