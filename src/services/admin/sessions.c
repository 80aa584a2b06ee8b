/* /v1/sessions. Written as text: a tree of JSON values for thousands of them is slow to build. */
#include "services/admin/sessions.h"

#include "base/json_writer.h"
#include "services/admin/lookup.h"
#include "services/lists.h"

/* Two link specs with every byte escaped, and the rest. */
enum { SESSION_JSON_MAX = 2 * 6 * LINK_SPEC_MAX_LEN + 4096 };

static void write_counts(struct writer *w, const char *key, const struct session_info *session,
                         enum direction direction)
{
    const struct session_counts *counts = &session->counts[direction];

    json_write_object(w, key);
    json_write_count(w, "received", counts->received);
    json_write_count(w, "received_bytes", counts->received_bytes);
    json_write_count(w, "forwarded", counts->forwarded);
    json_write_count(w, "queued", session->queued[direction]);
    json_write_end(w);
}

static void write_session(struct writer *w, const struct session_info *session)
{
    json_write_begin(w);
    json_write_count(w, "id", session->id);
    json_write_text(w, "route", session->route);
    json_write_addr(w, "client", &session->client);
    json_write_addr(w, "source", &session->source);
    json_write_addr(w, "server", &session->server);
    json_write_text(w, "protocol", session->protocol);
    json_write_text(w, "name", session->name[0] ? session->name : NULL);
    json_write_array(w, "abilities");
    for (unsigned bit = 0; ability_name(bit); bit++)
        if (session->abilities & 1U << bit)
            json_write_text(w, NULL, ability_name(bit));
    json_write_array_end(w);
    json_write_flag(w, "passing", session->passing);
    json_write_flag(w, "offloaded", session->offloaded);
    json_write_fixed(w, "age_s", session->age_ns / NS_PER_MS, 3);
    json_write_fixed(w, "idle_s", session->idle_ns / NS_PER_MS, 3);
    json_write_object(w, "counts");
    write_counts(w, "up", session, UP);
    write_counts(w, "down", session, DOWN);
    json_write_end(w);
    json_write_object(w, "drops");
    json_write_count(w, "up", session->counts[UP].dropped);
    json_write_count(w, "down", session->counts[DOWN].dropped);
    json_write_end(w);
    json_write_object(w, "link");
    json_write_text(w, "up", link_spec_text(session->netem[UP]));
    json_write_text(w, "down", link_spec_text(session->netem[DOWN]));
    json_write_flag(w, "own", session->own_netem);
    if (session->link_name[0])
        json_write_text(w, "name", session->link_name);
    json_write_end(w);
    json_write_end(w);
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
        list_reply_sessions(admin->control, call, &filter, add_session);
}

void admin_show_session(struct http_call *call, void *arg)
{
    char buffer[SESSION_JSON_MAX];
    struct writer w = writer_of(buffer, sizeof buffer);
    struct session_list found;
    uint64_t id;

    if (!admin_parse_id(call, http_param(call), NULL, &id) ||
        !admin_find_session(arg, call, id, NULL, &found))
        return;
    write_session(&w, &found.items[0]);
    writer_u8(&w, '\n');
    http_reply_bytes(call, 200, "application/json", buffer, w.len);
    session_list_fini(&found);
}
