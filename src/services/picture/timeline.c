#include "services/picture/timeline.h"

#include "base/json.h"
#include "base/text.h"
#include "netem/trace.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define FIRST_SLICE_NS (100 * NS_PER_MS)
/* The rate counts a datagram when it leaves, but an absurd delay must not coarsen the whole run. */
#define LOOKAHEAD_NS (60 * NS_PER_S)

/* In the order in which report.js reads them. All but the last are sums. */
enum measure {
    OFFERED,
    LOST,
    DELIVERED,
    BITS,
    DELAY_MS,
    LIMITED, /* How many datagrams met a rate. */
    CHOSEN,  /* How many met a link that chooses its datagrams, whose `loss` is no share of all. */
    ASKED_DELAY_MS,
    ASKED_LOSS,
    ASKED_RATE,
    WORST_DELAY_MS,
    MEASURES,
};

struct client {
    uint64_t route_id;
    struct addr addr;
    char route[ROUTE_NAME_MAX + 1];
    char link[LINK_NAME_MAX + 1];
    double slices[DIRECTIONS][TIMELINE_SLICES][MEASURES];
};

struct timeline {
    uint64_t slice_ns;
    size_t count;
    struct client clients[TIMELINE_CLIENTS_MAX + 1];
};

struct timeline *timeline_new(void)
{
    struct timeline *timeline = calloc(1, sizeof *timeline);

    if (timeline)
        timeline->slice_ns = FIRST_SLICE_NS;
    return timeline;
}

void timeline_free(struct timeline *timeline)
{
    free(timeline);
}

static void merge_pairs(double slices[TIMELINE_SLICES][MEASURES])
{
    for (size_t i = 0; i < TIMELINE_SLICES / 2; i++) {
        const double *first = slices[2 * i];
        const double *second = slices[2 * i + 1];

        for (size_t m = 0; m < MEASURES; m++)
            slices[i][m] = m == WORST_DELAY_MS ? MAX(first[m], second[m]) : first[m] + second[m];
    }
    memset(slices[TIMELINE_SLICES / 2], 0, TIMELINE_SLICES / 2 * sizeof slices[0]);
}

static struct client *client_of(struct timeline *timeline, const struct tap_report *report)
{
    struct client *client = timeline->clients;

    for (size_t i = 0; i < MIN(timeline->count, TIMELINE_CLIENTS_MAX); i++, client++)
        if (client->route_id == report->route_id && addr_equal(&client->addr, &report->client))
            return client;
    if (timeline->count < TIMELINE_CLIENTS_MAX) {
        client->route_id = report->route_id;
        client->addr = report->client;
        memcpy(client->route, report->route->name, sizeof client->route);
    }
    timeline->count = (size_t)(client - timeline->clients) + 1;
    return client;
}

static void add_asked(double slice[MEASURES], const struct link_params *asked)
{
    slice[LIMITED] += asked->trace || asked->rate_bps;
    slice[ASKED_DELAY_MS] += (double)asked->delay_ns / NS_PER_MS;
    if (filter_equal(&asked->filter, &(struct filter){ 0 }))
        slice[ASKED_LOSS] += (double)asked->loss / CHANCE_CERTAIN;
    else
        slice[CHOSEN]++;
    slice[ASKED_RATE] += (double)(asked->trace ? trace_mean_bps(asked->trace) : asked->rate_bps);
}

void timeline_add(struct timeline *timeline, const struct tap_report *report, uint64_t at_ns)
{
    const struct fate *fate = &report->fate;
    double delay_ms = (double)fate->delay_ns / NS_PER_MS;
    uint64_t leaves_ns = at_ns + MIN(fate->delay_ns, LOOKAHEAD_NS);
    struct client *client;
    double *slice;

    for (; leaves_ns / timeline->slice_ns >= TIMELINE_SLICES; timeline->slice_ns *= 2)
        for (size_t i = 0; i < timeline->count * DIRECTIONS; i++)
            merge_pairs(timeline->clients[i / DIRECTIONS].slices[i % DIRECTIONS]);
    client = client_of(timeline, report);
    if (report->link_name && client->route_id)
        text_copy(client->link, sizeof client->link, report->link_name);
    slice = client->slices[report->direction][at_ns / timeline->slice_ns];
    add_asked(slice, link_spec_params(report->netem));
    slice[OFFERED]++;
    if (fate->drop != DROP_NONE) {
        slice[LOST]++;
        return;
    }
    slice[DELIVERED]++;
    slice[DELAY_MS] += delay_ms;
    slice[WORST_DELAY_MS] = MAX(slice[WORST_DELAY_MS], delay_ms);
    slice = client->slices[report->direction][leaves_ns / timeline->slice_ns];
    slice[BITS] += 8 * (double)report->len;
}

static json_t *slices_json(const double slices[TIMELINE_SLICES][MEASURES])
{
    json_t *rows = json_array();

    for (size_t i = 0; i < TIMELINE_SLICES; i++) {
        json_t *row;

        if (slices[i][OFFERED] + slices[i][BITS] == 0)
            continue;
        row = json_appended(json_array(), json_count(i));
        for (size_t m = 0; m < MEASURES; m++)
            row = json_appended(row, m <= DELIVERED || m == LIMITED || m == CHOSEN
                                         ? json_count((uint64_t)slices[i][m])
                                         : json_real(slices[i][m]));
        rows = json_appended(rows, row);
    }
    return rows;
}

json_t *timeline_json(const struct timeline *timeline)
{
    json_t *clients = json_array();

    for (size_t i = 0; i < timeline->count; i++) {
        const struct client *client = &timeline->clients[i];

        clients = json_appended(
            clients,
            json_pack("{s:o, s:o, s:o, s:o, s:o}", "address",
                      client->route_id ? json_addr(&client->addr) : json_null(), "route",
                      json_text(client->route), "link", json_text(client->link), "up",
                      slices_json(client->slices[UP]), "down", slices_json(client->slices[DOWN])));
    }
    return json_pack("{s:f, s:o}", "slice_s", (double)timeline->slice_ns / NS_PER_S, "clients",
                     clients);
}

/* A measure's place in the enum is its number, so a new one goes last. */
static void keep_slice(double slice[MEASURES], struct saved *saved)
{
    for (uint32_t measure = 0; measure < MEASURES; measure++) {
        uint64_t bits;

        memcpy(&bits, &slice[measure], sizeof bits);
        if (bits || saved->restoring)
            SAVED_UNSIGNED(saved, measure + 1, bits);
        memcpy(&slice[measure], &bits, sizeof bits);
        if (!isfinite(slice[measure]))
            slice[measure] = 0;
    }
    saved_leave(saved);
}

static void keep_client(struct client *client, struct saved *saved)
{
    SAVED_UNSIGNED(saved, 1, client->route_id);
    saved_addr(saved, 2, &client->addr);
    saved_text(saved, 3, client->route, sizeof client->route);
    saved_text(saved, 4, client->link, sizeof client->link);
    for (uint32_t d = 0; d < DIRECTIONS; d++)
        for (size_t i = 0; i < TIMELINE_SLICES && saved_enter(saved, 5 + d, true); i++)
            keep_slice(client->slices[d][i], saved);
    saved_leave(saved);
}

void timeline_keep(struct timeline *timeline, struct saved *saved)
{
    size_t count = 0;

    SAVED_UP_TO(saved, 1, timeline->slice_ns, INT64_MAX / TIMELINE_SLICES / 2);
    timeline->slice_ns = MAX(timeline->slice_ns, FIRST_SLICE_NS);
    while (count < ARRAY_LEN(timeline->clients) && saved_enter(saved, 2, count < timeline->count))
        keep_client(&timeline->clients[count++], saved);
    timeline->count = count;
}
