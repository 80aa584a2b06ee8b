#include "engine/links.h"

#include "base/random.h"
#include "base/saved.h"
#include "base/text.h"
#include "engine/tallies.h"

#include <stdlib.h>
#include <string.h>

struct link *links_of(const struct session *session, size_t direction)
{
    return session->links ? session->links->link[direction] : NULL;
}

const char *links_name(const struct session *session)
{
    return session->links && session->links->named ? session->links->named->name : NULL;
}

const struct link_spec *links_in_force(const struct session *session, size_t direction)
{
    const struct link *link = links_of(session, direction);
    const struct link_spec *spec = link ? link_spec_of(link) : NULL;
    uint64_t age_ns = session->shard->worker->now_ns - session->born_ns;

    return age_ns < link_spec_params(spec)->after_ns ? NULL : spec;
}

static bool is_own(const struct session *session, size_t direction)
{
    return session->links && session->links->own[direction];
}

static bool make_links(struct session *session)
{
    if (!session->links)
        session->links = calloc(1, sizeof *session->links);
    return session->links != NULL;
}

static uint64_t mix_name(uint64_t seed, const char *name)
{
    for (const char *c = name; *c; c++)
        seed = random_mix(seed, (uint8_t)*c);
    return seed;
}

/* One seed serves a whole run, so each further route and each named link mixes its name in. */
static uint64_t link_seed(const struct session *session, size_t direction)
{
    const struct route_spec *route = session->shard->spec;
    uint64_t seed = session->shard->seed;

    if (!route_spec_is_main(route) && !route->has_own_seed)
        seed = mix_name(seed, route->name);
    if (links_name(session)) {
        /* The colon keeps a link apart from a route of the same name. */
        seed = mix_name(mix_name(seed, ":"), links_name(session));
        return random_mix(random_mix(seed, session->links->ordinal), direction);
    }
    return random_mix(random_mix(seed, session->ordinal), direction);
}

static bool set_link(struct session *session, size_t direction, struct link_spec *spec)
{
    struct shard *shard = session->shard;
    struct link *link = links_of(session, direction);

    if (link && !link_spec_equal(link_spec_of(link), spec))
        link_set(link, spec, shard->worker->now_ns);
    if (link || !spec)
        return true;
    if (!make_links(session))
        return false;
    session_collect(session);
    link = link_new(spec, link_seed(session, direction), session->born_ns, &shard->engine->budget);
    session->links->link[direction] = link;
    session->numbered[direction] = session->counts[direction].received;
    return link != NULL;
}

static bool put_on(struct session *session, const struct named_link *named)
{
    struct link_tally *tally = named ? tallies_take(session->shard, named->name) : NULL;

    if (named && (!tally || !make_links(session)))
        return false;
    if (!session->links || session->links->named == tally)
        return true;
    session->links->named = tally;
    session->links->ordinal = tally ? tally->sessions_opened++ : 0;
    return true;
}

bool links_follow_route(struct session *session)
{
    const struct shard *shard = session->shard;
    const struct named_link *named =
        links_name(session) && session->links->joined
            ? named_links_find(shard->spec->links, links_name(session))
            : named_links_for_client(shard->spec->links, &session->view.peer.addr.ip);
    bool ok = put_on(session, named);

    for (size_t d = 0; d < DIRECTIONS; d++)
        if (!is_own(session, d))
            ok &=
                set_link(session, d,
                         named && named->link.changes[d] ? named->link.netem[d] : shard->netem[d]);
    links_tidy(session);
    return ok;
}

bool links_join(struct session *session, const char *name)
{
    const struct named_link *named = named_links_find(session->shard->spec->links, name);

    if (!named || links_name(session))
        return true;
    if (!put_on(session, named))
        return false;
    session->links->joined = true;
    return links_follow_route(session);
}

bool links_set_own(struct session *session, const struct link_change *change)
{
    bool ok = make_links(session);

    for (size_t d = 0; ok && d < DIRECTIONS; d++) {
        if (change->changes[d]) {
            session->links->own[d] = true;
            ok = set_link(session, d, change->netem[d]);
        }
    }
    links_tidy(session);
    return ok;
}

bool links_restore(struct session *session)
{
    if (session->links)
        session->links->own[UP] = session->links->own[DOWN] = false;
    return links_follow_route(session);
}

void links_tidy(struct session *session)
{
    bool needed = false;

    for (size_t d = 0; session->links && d < DIRECTIONS; d++) {
        struct link **link = &session->links->link[d];

        if (*link && !link_spec_of(*link) && link_queued(*link) == 0) {
            link_free(*link);
            *link = NULL;
        }
        needed |= *link || session->links->own[d] || session->links->named;
    }
    if (!needed)
        links_free(session);
}

void links_free(struct session *session)
{
    link_free(links_of(session, UP));
    link_free(links_of(session, DOWN));
    free(session->links);
    session->links = NULL;
}

struct packet *links_take(struct session *session, enum direction direction, uint64_t now_ns)
{
    struct link *link = links_of(session, direction);
    struct packet *packet = link ? link_take(link, now_ns) : NULL;

    if (packet)
        session->shard->traffic[direction].queued--;
    return packet;
}

uint64_t links_deadline(const struct session *session)
{
    uint64_t due_ns = NEVER;

    for (size_t d = 0; d < DIRECTIONS; d++)
        if (links_of(session, d))
            due_ns = MIN(due_ns, link_deadline(links_of(session, d)));
    return due_ns;
}

size_t links_queued(const struct session *session, enum direction direction)
{
    return links_of(session, direction) ? link_queued(links_of(session, direction)) : 0;
}

void links_describe(const struct session *session, struct session_info *out)
{
    text_copy(out->link_name, sizeof out->link_name,
              links_name(session) ? links_name(session) : "");
    for (size_t d = 0; d < DIRECTIONS; d++) {
        const struct link *link = links_of(session, d);

        out->queued[d] = link ? link_queued(link) : 0;
        out->netem[d] = link ? link_spec_ref(link_spec_of(link)) : NULL;
        out->own_netem |= is_own(session, d);
    }
}

static struct link_spec *either_with_text(struct link_spec *const netem[DIRECTIONS],
                                          const char *text)
{
    for (size_t d = 0; d < DIRECTIONS; d++)
        if (strcmp(link_spec_text(netem[d]), text) == 0)
            return netem[d];
    return NULL;
}

static struct link_spec *find_spec(const struct route_spec *route, const char *text)
{
    struct link_spec *spec = either_with_text(route->netem, text);

    for (size_t i = 0; !spec && i < named_links_count(route->links); i++)
        spec = either_with_text(route->links->items[i].link.netem, text);
    for (size_t i = 0; !spec && route->scenario && i < route->scenario->count; i++)
        spec = either_with_text(route->scenario->steps[i].link.netem, text);
    return spec;
}

void links_keep_spec(const struct route_spec *route, uint32_t number, struct link_spec **spec,
                     struct saved *saved)
{
    char text[LINK_SPEC_MAX_LEN + 1];
    struct error err;

    text_copy(text, sizeof text, link_spec_text(*spec));
    saved_text(saved, number, text, sizeof text);
    if (!saved->restoring)
        return;
    link_spec_unref(*spec);
    *spec = link_spec_ref(find_spec(route, text));
    if (!*spec && !strstr(text, "trace=") && !link_spec_parse(text, NULL, spec, &err))
        saved_fail(saved, "link: %s", err.text);
}

static void keep_link(struct session *session, size_t direction, struct saved *saved)
{
    struct shard *shard = session->shard;
    struct link **link = &session->links->link[direction];
    struct link_spec *spec = link_spec_ref(*link ? link_spec_of(*link) : shard->netem[direction]);

    if (!saved_bool(saved, 1, spec == shard->netem[direction]))
        links_keep_spec(shard->spec, 2, &spec, saved);
    if (!*link && !(*link = link_new(spec, 0, session->born_ns, &shard->engine->budget)))
        saved_fail_no_memory(saved);
    link_spec_unref(spec);
    if (!saved_enter(saved, 3, true))
        return;
    link_keep(*link, saved);
    saved_leave(saved);
    if (saved->restoring)
        shard->traffic[direction].queued += link_queued(*link);
}

void links_keep(struct session *session, struct saved *saved)
{
    char name[LINK_NAME_MAX + 1];

    if (!make_links(session)) {
        saved_fail_no_memory(saved);
        return;
    }
    text_copy(name, sizeof name, links_name(session) ? links_name(session) : "");
    saved_text(saved, 1, name, sizeof name);
    session->links->named = name[0] ? tallies_find(session->shard, name) : NULL;
    SAVED_BOOL(saved, 2, session->links->joined);
    SAVED_UNSIGNED(saved, 3, session->links->ordinal);
    for (size_t d = 0; d < DIRECTIONS; d++)
        SAVED_BOOL(saved, 4, session->links->own[d]);
    for (size_t d = 0; d < DIRECTIONS; d++) {
        if (saved_enter(saved, 5 + (uint32_t)d, links_of(session, d) != NULL)) {
            keep_link(session, d, saved);
            saved_leave(saved);
        }
    }
}
