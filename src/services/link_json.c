#include "services/link_json.h"

#include "base/json.h"
#include "config/named_links.h"
#include "model/route_spec.h"
#include "netem/trace.h"

/* A value that a member of an object is to have. */
struct member {
    const char *key;
    json_t *value;
};

/* Takes over every value. */
static json_t *object_of(const struct member members[], size_t count)
{
    json_t *object = json_object();

    for (size_t i = 0; i < count; i++)
        json_object_set_new(object, members[i].key, members[i].value);
    return object;
}

static json_t *json_ms(uint64_t ns)
{
    return json_real((double)ns / NS_PER_MS);
}

static json_t *json_share(uint64_t part, uint64_t whole)
{
    return whole ? json_real((double)part / (double)whole) : json_null();
}

static json_t *json_count_if_set(uint64_t count)
{
    return count ? json_count(count) : json_null();
}

static json_t *drops_json(const struct link_params *params)
{
    json_t *ranges = json_array();

    for (size_t i = 0; i < params->drop_count; i++)
        ranges = json_appended(ranges, json_pack("[II]", (json_int_t)params->drops[i].first,
                                                 (json_int_t)params->drops[i].last));
    return ranges;
}

static json_t *match_json(const struct link_params *params)
{
    char text[sizeof "65535:" + 2 * sizeof params->filter.match];
    struct writer w = writer_of(text, sizeof text);

    filter_write_match(&w, params);
    return params->filter.match_len ? json_text(writer_finish(&w)) : json_null();
}

static json_t *size_json(const struct filter *filter)
{
    return filter->has_size ? json_pack("[ii]", filter->size_min, filter->size_max) : json_null();
}

json_t *link_asked_json(const struct link_spec *spec)
{
    const struct link_params *params = link_spec_params(spec);
    const struct trace *trace = params->trace;
    const struct member members[] = {
        { "spec", json_text(link_spec_text(spec)) },
        { "delay_ms", json_ms(params->delay_ns) },
        { "jitter_ms", json_ms(params->jitter_ns) },
        { "dist", json_text(jitter_dist_names[params->dist]) },
        { "order", json_text(params->keep_order ? "keep" : "any") },
        { "loss", json_share(params->loss, CHANCE_CERTAIN) },
        { "burst", params->burst ? json_share(params->burst, BURST_UNIT) : json_null() },
        { "drop", drops_json(params) },
        { "dup", json_share(params->dup, CHANCE_CERTAIN) },
        { "reorder", json_share(params->reorder, CHANCE_CERTAIN) },
        { "corrupt", json_share(params->corrupt, CHANCE_CERTAIN) },
        { "rate_bits_per_s", json_count_if_set(trace ? trace_mean_bps(trace) : params->rate_bps) },
        { "trace", trace ? json_text(trace_name(trace)) : json_null() },
        { "overhead_bytes", json_count(params->overhead) },
        { "limit", json_count(params->limit) },
        { "mtu", json_count_if_set(params->mtu) },
        { "after_ms", json_ms(params->after_ns) },
        { "match", match_json(params) },
        { "size", size_json(&params->filter) },
        { "count", json_count_if_set(params->filter.count) },
    };

    return object_of(members, ARRAY_LEN(members));
}

/* The link's own reasons are always there, so that a script can test them for 0. */
static json_t *drop_reasons_json(const struct traffic *traffic)
{
    json_t *object = json_object();

    for (enum drop reason = DROP_LINK_LOSS; reason < DROP_REASONS; reason++)
        if (reason <= DROP_LINK_MEMORY || traffic->dropped[reason])
            json_object_set_new(object, drop_name(reason), json_count(traffic->dropped[reason]));
    return object;
}

static json_t *delays_json(const struct delays *delays)
{
    const struct member members[] = {
        { "count", json_count(delays->count) },
        { "min", json_ms(delays->min_ns) },
        { "mean", json_ms(delays->sum_ns / MAX(delays->count, 1)) },
        { "p50", json_ms(delays_percentile_ns(delays, 0.5)) },
        { "p90", json_ms(delays_percentile_ns(delays, 0.9)) },
        { "p95", json_ms(delays_percentile_ns(delays, 0.95)) },
        { "p99", json_ms(delays_percentile_ns(delays, 0.99)) },
        { "max", json_ms(delays->max_ns) },
    };

    return object_of(members, ARRAY_LEN(members));
}

json_t *link_measured_json(const struct traffic *traffic)
{
    const struct member members[] = {
        { "received", json_count(traffic->received) },
        { "received_bytes", json_count(traffic->received_bytes) },
        { "made", json_count(traffic->made) },
        { "duplicated", json_count(traffic->duplicated) },
        { "forwarded", json_count(traffic->forwarded) },
        { "forwarded_bytes", json_count(traffic->forwarded_bytes) },
        { "dropped", json_count(traffic_dropped(traffic)) },
        { "queued", json_count(traffic->queued) },
        { "bounced", json_count(traffic->bounced) },
        { "reordered", json_count(traffic->reordered) },
        { "corrupted", json_count(traffic->corrupted) },
        { "drops", drop_reasons_json(traffic) },
        { "loss", json_share(traffic->dropped[DROP_LINK_LOSS], traffic->received + traffic->made) },
        { "delay_ms", delays_json(&traffic->delays) },
    };

    return object_of(members, ARRAY_LEN(members));
}

static json_t *step_json(const struct scenario_step *step)
{
    return json_pack("{s:o, s:o, s:o, s:b, s:b}", "at_ms", json_ms(step->at_ns), "up",
                     link_change_json(&step->link, UP), "down", link_change_json(&step->link, DOWN),
                     "rebind", step->rebind != REBIND_NONE, "rebind_address",
                     step->rebind == REBIND_ADDRESS);
}

json_t *link_scenario_json(const struct scenario *scenario)
{
    json_t *steps;

    if (!scenario)
        return json_null();
    steps = json_array();
    for (size_t i = 0; i < scenario->count; i++)
        steps = json_appended(steps, step_json(&scenario->steps[i]));
    return json_pack("{s:s, s:o, s:o}", "start", scenario->awaits_packet ? "first-packet" : "route",
                     "repeat_ms", scenario->repeat_ns ? json_ms(scenario->repeat_ns) : json_null(),
                     "steps", steps);
}

static json_t *named_direction_json(const struct route_spec *spec, size_t index,
                                    const struct link_tally *tally, enum direction direction)
{
    const struct link_change *link = &spec->links->items[index].link;

    return json_pack(
        "{s:o, s:o}", "asked",
        link_asked_json(link->changes[direction] ? link->netem[direction] : spec->netem[direction]),
        "measured", link_measured_json(&tally->traffic[direction]));
}

json_t *link_named_json(struct route *route)
{
    const struct route_spec *spec = route_spec_of(route);
    json_t *links = json_array();
    struct link_tally tally;

    for (size_t i = 0; i < named_links_count(spec->links); i++) {
        route_read_link(route, i, &tally);
        links = json_appended(links, json_pack("{s:s, s:o, s:o, s:o, s:o}", "name", tally.name,
                                               "sessions", json_count(tally.sessions_opened),
                                               "sessions_open", json_count(tally.sessions), "up",
                                               named_direction_json(spec, i, &tally, UP), "down",
                                               named_direction_json(spec, i, &tally, DOWN)));
    }
    return links;
}
