#include "games/ddnet/rules/rehearsal.h"

#include "base/text.h"
#include "games/ddnet/rules/memory.h"
#include "games/ddnet/rules/names.h"
#include "games/ddnet/rules/rules.h"
#include "games/ddnet/wire/speech.h"

#include <stdlib.h>
#include <string.h>

enum { SAID_MAX_BYTES = 1000 };

struct rehearsal {
    struct ddnet_route route; /* First, so that the context leads here. */
    struct ddnet_player player;
    struct protocol_route protocol_route;
    struct protocol_session session;
    struct protocol_context ctx;
    struct ddnet_edit edit;
    struct writer *report;
    const struct rule *last_costly;
    size_t hits;
    const struct rule *passed_rates[RULE_RATES_MAX];
    size_t passed_rate_count;
    bool is_punished;
};

static struct rehearsal *rehearsal_of(struct protocol_context *ctx)
{
    return ctx->route->state;
}

static void quote(struct writer *w, const char *before, const char *text)
{
    writer_text(w, before);
    text_quote(w, text, strlen(text));
}

static void note_rate(struct rehearsal *r, const struct rule *rule)
{
    for (size_t i = 0; i < r->passed_rate_count; i++)
        if (r->passed_rates[i] == rule)
            return;
    if (r->passed_rate_count < RULE_RATES_MAX)
        r->passed_rates[r->passed_rate_count++] = rule;
}

static void note_hit(struct protocol_context *ctx, const struct rule *rule)
{
    struct rehearsal *r = rehearsal_of(ctx);

    r->hits++;
    r->is_punished |= rule_punishes(rule);
    if (rule->over_count)
        note_rate(r, rule);
    quote(r->report, "  ", rule->name);
    writer_printf(r->report, ": %s", rule_action_names[rule->action]);
    if (rule->action == RULE_MUTE && rule->seconds)
        writer_printf(r->report, " for %us", rule->seconds);
    else if (rule->action == RULE_MUTE)
        writer_text(r->report, " for good");
    if (rule->argument && *rule->argument)
        quote(r->report, rule->action == RULE_REDIRECT ? " to " : " with ", rule->argument);
    writer_text(r->report, "\n");
}

static void note_costly(struct protocol_context *ctx, const struct rule *rule, const char *warning)
{
    struct rehearsal *r = rehearsal_of(ctx);

    if (r->last_costly == rule)
        return;
    r->last_costly = rule;
    quote(r->report, "  ", rule->name);
    writer_printf(r->report, ": %s\n", warning);
}

/* Of the message's fields, the one named holds the text and the others are zero or empty. */
static void compose(struct rehearsal *r, unsigned kind, const char *name, const char *text)
{
    const struct ddnet_wire *wire = r->player.wire;
    struct writer w = writer_of(r->edit.rewritten, sizeof r->edit.rewritten);

    ddnet_write_id(&w, wire, kind);
    for (const struct ddnet_field *field = ddnet_fields_of(wire, kind); field->name; field++) {
        bool is_named = name ? strcmp(field->name, name) == 0 : field->type == DDNET_FIELD_TEXT;

        ddnet_write_string(&w, is_named ? text : "", SAID_MAX_BYTES);
    }
    r->edit.vital = true;
    r->edit.direction = kind == DDNET_SV_CHAT ? DOWN : UP;
    r->edit.message = ddnet_message_of(wire, r->edit.rewritten, w.len);
    r->hits = 0;
    r->last_costly = NULL;
}

/* `text` is what passes, or NULL. */
static void conclude(struct rehearsal *r, const char *passes, const char *text, const char *fails)
{
    if (r->hits == 0)
        writer_text(r->report, "  no rule matches\n");
    if (text)
        quote(r->report, passes, text);
    writer_printf(r->report, "%s\n", text ? "" : fails);
}

/* Returns what the other side gets, or NULL. */
static const char *say(struct rehearsal *r, unsigned kind, const char *line)
{
    const char *text;

    compose(r, kind, NULL, line);
    text = ddnet_rules_apply(&r->ctx, &r->edit) ? ddnet_message_text(&r->edit.message) : NULL;
    conclude(r, kind == DDNET_CL_SAY ? "  the server gets " : "  players get ", text,
             "  the line is dropped");
    return text;
}

static void rehearse_chat(struct rehearsal *r, const char *line)
{
    char passed[DDNET_BODY_READ_MAX] = "";
    const char *text;

    writer_text(r->report, "As chat:\n");
    text = say(r, DDNET_CL_SAY, line);
    if (!text || text[0] == '/' || !r->route.ruled[DOWN][DDNET_SV_CHAT])
        return;
    text_copy(passed, sizeof passed, text);
    writer_text(r->report, "When the server passes it on:\n");
    say(r, DDNET_SV_CHAT, passed);
}

/* Reports the times at which one more rule's rate is passed. */
static void rehearse_repeats(struct rehearsal *r, const char *line, unsigned most)
{
    for (unsigned times = 2; times <= most && !r->is_punished; times++) {
        struct writer before = *r->report;
        size_t passed_before = r->passed_rate_count;

        writer_printf(r->report, "Said %u times at once:\n", times);
        say(r, DDNET_CL_SAY, line);
        if (r->passed_rate_count == passed_before)
            *r->report = before;
    }
}

static void rehearse_subject(struct rehearsal *r, enum rule_subject subject, const char *line)
{
    const char *name = rule_subjects[subject].name;
    struct ddnet_value value = { 0 };

    writer_printf(r->report, "As a %s:\n", name);
    compose(r, DDNET_CL_STARTINFO, name, line);
    if (ddnet_name_rules_judge(&r->ctx, &r->edit, subject))
        ddnet_message_field(&r->edit.message, name, &value);
    conclude(r, "  the player joins with ", (const char *)value.bytes, "  the player is kicked");
}

static void rehearse(struct rehearsal *r, const struct route_spec *spec, const char *line)
{
    const struct rule_set *set = ddnet_settings_of(spec)->rules;
    bool is_ruled[RULE_SUBJECTS] = { 0 };
    unsigned most = 0;

    for (size_t i = 0; set && i < set->count; i++) {
        is_ruled[set->rules[i].subject] |= rule_covers_route(&set->rules[i], spec->name);
        most = MAX(most, set->rules[i].over_count + 1);
    }
    ddnet_rules_index(&r->ctx);
    rehearse_chat(r, line);
    rehearse_repeats(r, line, most);
    for (enum rule_subject subject = RULE_ON_NAME; subject < RULE_SUBJECTS; subject++)
        if (is_ruled[subject])
            rehearse_subject(r, subject, line);
}

bool ddnet_rules_rehearse(const struct route_spec *spec, const char *line, struct writer *report,
                          struct error *err)
{
    static const struct rule_observer observer = { note_hit, note_costly };
    struct rehearsal *r;
    bool ok;

    if (strlen(line) > SAID_MAX_BYTES)
        return error_set(err, "the line is longer than the limit of %d bytes", SAID_MAX_BYTES);
    r = calloc(1, sizeof *r);
    if (!r)
        return error_no_memory(err);
    r->report = report;
    r->route.observer = &observer;
    list_init(&r->route.players);
    r->player.wire = &ddnet_wire_06;
    r->protocol_route = (struct protocol_route){ .state = r, .spec = spec };
    r->session.state = &r->player;
    r->ctx = (struct protocol_context){ .route = &r->protocol_route, .session = &r->session };
    ok = searcher_init(&r->route.searcher) || error_no_memory(err);
    if (ok)
        rehearse(r, spec, line);
    ddnet_rule_memories_free(&r->player);
    searcher_fini(&r->route.searcher);
    free(r);
    return ok;
}
