#include "inspect/inspector.h"

#include "base/list.h"
#include "base/table.h"
#include "games/game.h"
#include "inspect/render.h"

#include <stdlib.h>

enum {
    /* Handshakes can be forged, so a full table forgets the connection that is quietest. */
    CONNECTIONS_MAX = 8192,
    /* Room for the largest datagram in hex. */
    LINE_BYTES = 2 * DATAGRAM_MAX + 4096,
};

struct ends {
    struct addr client;
    struct addr server;
};

struct connection {
    struct table_node node;
    struct list by_age;
    struct ends ends;
    const struct dissector *dissector; /* NULL if only its direction is known. */
    max_align_t state[];
};

struct inspector {
    struct inspector_settings settings;
    struct table connections;
    struct list by_age;
    char line[LINE_BYTES];
};

/* One datagram on its way to the output. */
struct showing {
    struct dissection dissection;
    struct inspector *inspector;
    struct rendering rendering;
    size_t offered;
    size_t shown;
};

struct inspected inspected_from_tap(const struct tap_report *report)
{
    return (struct inspected){ .unix_ns = report->unix_ns,
                               .route = report->route->name,
                               .session_id = report->session_id,
                               .game = report->route->game,
                               .client = report->client,
                               .server = report->local,
                               .direction = report->direction,
                               .data = report->data,
                               .len = report->len,
                               .size = report->len,
                               .fate = report->fate };
}

struct inspector *inspector_new(const struct inspector_settings *settings)
{
    struct inspector *inspector = malloc(sizeof *inspector);

    if (!inspector || !TABLE_INIT(&inspector->connections, struct connection, node, ends)) {
        free(inspector);
        return NULL;
    }
    inspector->settings = *settings;
    list_init(&inspector->by_age);
    return inspector;
}

static void forget(struct inspector *inspector, struct connection *connection)
{
    table_remove(&inspector->connections, connection);
    list_remove(&connection->by_age);
    free(connection);
}

void inspector_free(struct inspector *inspector)
{
    if (!inspector)
        return;
    table_free_items(&inspector->connections);
    free(inspector);
}

static struct connection *find(const struct inspector *inspector, const struct addr *client,
                               const struct addr *server)
{
    return table_find(&inspector->connections, &(struct ends){ *client, *server });
}

static struct connection *remember(struct inspector *inspector, const struct inspected *datagram,
                                   const struct dissector *dissector)
{
    struct connection *connection =
        calloc(1, sizeof *connection + (dissector ? dissector->state_size : 0));

    if (!connection)
        return NULL;
    if (inspector->connections.count == CONNECTIONS_MAX)
        forget(inspector, CONTAINER_OF(list_first(&inspector->by_age), struct connection, by_age));
    connection->ends = (struct ends){ datagram->client, datagram->server };
    connection->dissector = dissector;
    table_insert(&inspector->connections, connection);
    return connection;
}

static const struct dissector *opened_by(const struct inspected *datagram,
                                         enum direction *direction)
{
    const struct dissector *each;
    size_t i = 0;

    while ((each = dissector_at(datagram->game, i)) &&
           !each->opens(datagram->data, datagram->len, direction))
        i++;
    return each;
}

static struct connection *connection_for(struct inspector *inspector,
                                         const struct inspected *datagram)
{
    struct connection *connection = find(inspector, &datagram->client, &datagram->server);
    enum direction direction = UP;
    const struct dissector *dissector = opened_by(datagram, &direction);

    if (direction != datagram->direction)
        dissector = NULL;
    if (connection && dissector && dissector != connection->dissector) {
        forget(inspector, connection);
        connection = NULL;
    }
    if (!dissector && (datagram->midway || datagram->game != &auto_game))
        dissector = dissector_at(datagram->game, 0);
    if (!connection && (dissector || datagram->unknown))
        connection = remember(inspector, datagram, dissector);
    if (connection) {
        list_remove(&connection->by_age);
        list_append(&inspector->by_age, &connection->by_age);
    }
    return connection;
}

void inspected_turn_round(struct inspected *datagram)
{
    struct addr sender = datagram->client;

    datagram->client = datagram->server;
    datagram->server = sender;
    datagram->direction = direction_reverse(datagram->direction);
}

bool inspector_orient(struct inspector *inspector, struct inspected *datagram)
{
    struct connection *back = find(inspector, &datagram->server, &datagram->client);
    struct connection *known = back ? back : find(inspector, &datagram->client, &datagram->server);
    enum direction direction = back ? DOWN : UP;
    enum direction opening = UP;
    bool decoded = known && known->dissector;

    /* A handshake says more than who spoke first. */
    if (!decoded && opened_by(datagram, &opening)) {
        if (known)
            forget(inspector, known);
        direction = opening;
        decoded = true;
    }
    if (direction == DOWN)
        inspected_turn_round(datagram);
    return decoded;
}

static void finish_line(struct showing *showing)
{
    const struct inspector_settings *settings = &showing->inspector->settings;
    struct writer *w = &showing->rendering.w;
    char *line = showing->inspector->line;

    line[w->len] = '\n';
    settings->write(settings->arg, line, w->len + 1);
    *w = writer_of(line, LINE_BYTES - 1);
}

static void show_message(struct dissection *dissection, const struct shown_message *message)
{
    struct showing *showing = CONTAINER_OF(dissection, struct showing, dissection);
    const struct inspector_settings *settings = &showing->inspector->settings;

    showing->rendering.withheld =
        showing->offered < FATE_PLACES &&
        showing->rendering.datagram->fate.withheld >> showing->offered & 1;
    showing->offered++;
    if ((settings->only && !message_list_holds(settings->only, message->name)) ||
        (settings->hide && message_list_holds(settings->hide, message->name)))
        return;
    if (settings->json) {
        render_json(&showing->rendering, message);
        finish_line(showing);
        return;
    }
    if (showing->shown++ == 0)
        render_line_start(&showing->rendering, dissection->heading);
    render_line_message(&showing->rendering, message);
}

void inspector_show(struct inspector *inspector, const struct inspected *datagram)
{
    const struct inspector_settings *settings = &inspector->settings;
    struct connection *connection = connection_for(inspector, datagram);
    const struct dissector *dissector = connection ? connection->dissector : NULL;
    struct showing showing = {
        .dissection = { .direction = datagram->direction,
                        .data = datagram->data,
                        .len = datagram->len,
                        .size = datagram->size,
                        .made = datagram->fate.made,
                        /* Downward, the link has its turn after the report. */
                        .corrupted = datagram->fate.corrupted && datagram->direction == UP,
                        .midway = datagram->midway,
                        .show = show_message },
        .inspector = inspector,
        .rendering = { writer_of(inspector->line, LINE_BYTES - 1), settings, datagram },
    };

    if (!dissector || !dissector->dissect(connection->state, &showing.dissection))
        show_message(&showing.dissection,
                     &(struct shown_message){ .label = "",
                                              .name = DATAGRAM_NAME,
                                              .size = datagram->size,
                                              .shows_size = true,
                                              .body = datagram->data,
                                              .body_len = datagram->len,
                                              .body_is_secret = dissector != NULL });
    if (showing.offered == 0 && !settings->json && !settings->only)
        render_line_start(&showing.rendering, showing.dissection.heading);
    if (showing.rendering.w.len > 0) {
        render_line_end(&showing.rendering);
        finish_line(&showing);
    }
}
