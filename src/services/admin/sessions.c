/* /v1/sessions. Written as text: a tree of JSON values for thousands of them is slow to build. */
#include "services/admin/sessions.h"

#include "base/json.h"
#include "base/text.h"
#include "services/admin/lookup.h"
#include "services/lists.h"

#include <inttypes.h>
#include <string.h>

/* Two link specs with every byte escaped, and the rest. */
enum { SESSION_JSON_MAX = 2 * 6 * LINK_SPEC_MAX_LEN + 4096 };

/* Each `before` is the JSON that leads up to the value. */

static void write_text(struct writer *w, const char *before, const char *text)
{
    writer_text(w, before);
    text_quote_json(w, text, strlen(text));
}

static void write_count(struct writer *w, const char *before, uint64_t count)
{
    writer_text(w, before);
    writer_decimal(w, count);
}

static void write_flag(struct writer *w, const char *before, bool flag)
{
    writer_text(w, before);
    writer_text(w, flag ? "true" : "false");
}

static void write_seconds(struct writer *w, const char *before, uint64_t ns)
{
    writer_printf(w, "%s%" PRIu64 ".%03" PRIu64, before, ns / NS_PER_S, ns % NS_PER_S / NS_PER_MS);
}

static void write_counts(struct writer *w, const char *before, const struct session_info *session,
                         enum direction direction)
{
    const struct session_counts *counts = &session->counts[direction];

    writer_text(w, before);
    write_count(w, "{\"received\":", counts->received);
    write_count(w, ",\"received_bytes\":", counts->received_bytes);
    write_count(w, ",\"forwarded\":", counts->forwarded);
    write_count(w, ",\"queued\":", session->queued[direction]);
    writer_u8(w, '}');
}

static void write_session(struct writer *w, const struct session_info *session)
{
    write_count(w, "{\"id\":", session->id);
    write_text(w, ",\"route\":", session->route);
    write_text(w, ",\"client\":", addr_text(&session->client).text);
    write_text(w, ",\"source\":", addr_text(&session->source).text);
    write_text(w, ",\"server\":", addr_text(&session->server).text);
    write_text(w, ",\"protocol\":", session->protocol);
    if (session->name[0])
        write_text(w, ",\"name\":", session->name);
    else
        writer_text(w, ",\"name\":null");
    write_flag(w, ",\"passing\":", session->passing);
    write_flag(w, ",\"offloaded\":", session->offloaded);
    write_seconds(w, ",\"age_s\":", session->age_ns);
    write_seconds(w, ",\"idle_s\":", session->idle_ns);
    write_counts(w, ",\"counts\":{\"up\":", session, UP);
    write_counts(w, ",\"down\":", session, DOWN);
    write_count(w, "},\"drops\":{\"up\":", session->counts[UP].dropped);
    write_count(w, ",\"down\":", session->counts[DOWN].dropped);
    write_text(w, "},\"link\":{\"up\":", link_spec_text(session->netem[UP]));
    write_text(w, ",\"down\":", link_spec_text(session->netem[DOWN]));
    write_flag(w, ",\"own\":", session->own_netem);
    writer_text(w, "}}");
}

static void add_session(struct reply *reply, const struct session_info *session)
{
    char buffer[SESSION_JSON_MAX];
    struct writer w = writer_of(buffer, sizeof buffer);

    write_session(&w, session);
    reply->failed |= w.full;
    reply_add(reply, buffer, w.len);
}

void admin_list_sessions(struct http_call *call, void *arg)
{
    struct admin *admin = arg;
    struct selector filter;

    if (admin_read_selector(call, &filter))
        listing_of_sessions(admin->control, call, &filter, add_session);
}

void admin_show_session(struct http_call *call, void *arg)
{
    char buffer[SESSION_JSON_MAX];
    struct writer w = writer_of(buffer, sizeof buffer);
    struct session_list found;
    uint64_t id;

    if (!admin_parse_id(call, http_param(call, 0), NULL, &id) ||
        !admin_find_session(arg, call, id, NULL, &found))
        return;
    write_session(&w, &found.items[0]);
    writer_u8(&w, '\n');
    http_reply_bytes(call, 200, "application/json", buffer, w.len);
    session_list_fini(&found);
}
