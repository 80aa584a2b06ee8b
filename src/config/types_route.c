#include "config/types_route.h"

#include "base/json.h"
#include "base/parse.h"
#include "base/span.h"
#include "config/scenario_file.h"
#include "games/game.h"
#include "netem/tc.h"

#include <inttypes.h>
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* Beyond this, a JSON number does not survive JavaScript. */
#define JSON_EXACT_MAX (UINT64_C(1) << 53)
#define ROUTE_OF(field, member) CONTAINER_OF(field, const struct route_spec, member)

static bool parse_route_name(const char *text, void *field, struct error *err)
{
    return parse_name(text, "-_.", ROUTE_NAME_MAX, field, err);
}

const struct option_type type_route_name = { SHAPE_TEXT, parse_route_name, .show = type_show_name };

bool parse_ports(const char *text, uint16_t *first, uint16_t *last, struct error *err)
{
    const char *dash = strchrnul(text, '-');
    char start[sizeof "065535"];
    uint64_t low;
    uint64_t high;

    if (snprintf(start, sizeof start, "%.*s", (int)(dash - text), text) >= (int)sizeof start ||
        !parse_number(start, 1, UINT16_MAX, &low, err) ||
        !parse_number(*dash ? &dash[1] : text, low, UINT16_MAX, &high, err))
        return error_set(err, "\"%.100s\" is not a range of ports (such as 27000-27019)", text);
    *first = (uint16_t)low;
    *last = (uint16_t)high;
    return true;
}

/* Turns "HOST:27000-27019" into "HOST:27000" and 20. Returns NULL on failure. */
static const char *split_range(const char *text, struct endpoint_text *scratch, uint16_t *count,
                               struct error *err)
{
    const char *colon = strrchr(text, ':');
    uint16_t first = 0;
    uint16_t last = 0;

    *count = 1;
    if (!colon || !strchr(colon, '-') || colon - text > HOST_MAX)
        return text;
    if (!parse_ports(&colon[1], &first, &last, err))
        return NULL;
    *count = (uint16_t)(last - first + 1);
    if (*count > PORT_RANGE_MAX) {
        error_set(err, "\"%.100s\" has more ports than the limit of %d", text, PORT_RANGE_MAX);
        return NULL;
    }
    snprintf(scratch->text, sizeof scratch->text, "%.*s:%u", (int)(colon - text), text, first);
    return scratch->text;
}

static json_t *show_range(const char *start, uint16_t port, uint16_t count)
{
    return count > 1 ? json_sprintf("%s-%d", start, port + count - 1) : json_text(start);
}

static bool parse_listen(struct route_builder *builder, void *field, const char *text,
                         struct error *err)
{
    struct endpoint_text scratch;
    const char *start = split_range(text, &scratch, &builder->route->port_count, err);
    struct endpoint *listen = field;

    if (!start || !endpoint_parse_end(start, true, listen, err))
        return false;
    if (strcasecmp(listen->host, "localhost") == 0)
        *listen = (struct endpoint){ .addr = { ip_from_v4(INADDR_LOOPBACK), listen->addr.port } };
    return true;
}

static json_t *show_listen(const void *field)
{
    const struct route_spec *route = ROUTE_OF(field, listen);

    return show_range(endpoint_text(field).text, route->listen.addr.port, route->port_count);
}

const struct option_type type_listen = { SHAPE_TEXT, .apply = parse_listen, .show = show_listen };

static bool parse_server(struct route_builder *builder, void *field, const char *text,
                         struct error *err)
{
    struct endpoint_text scratch;
    const char *start = split_range(text, &scratch, &builder->server_port_count, err);

    return start && endpoint_parse_end(start, false, field, err);
}

static json_t *show_server(const void *field)
{
    const struct route_spec *route = ROUTE_OF(field, server);
    uint16_t port = route->server.addr.port;

    return port ? show_range(endpoint_text(field).text, port, route->port_count) : json_null();
}

const struct option_type type_server = { SHAPE_TEXT, .apply = parse_server, .show = show_server };

static bool add_backup(const char *text, void *field, struct error *err)
{
    struct backup_list *list = field;
    struct endpoint_text scratch;
    struct endpoint backup;
    uint16_t ports;
    const char *start = split_range(text, &scratch, &ports, err);

    if (!start || !endpoint_parse_end(start, false, &backup, err))
        return false;
    if (list->count == SERVERS_MAX - 1)
        return error_set(err, "there are more backups than the limit of %d", SERVERS_MAX - 1);
    if (list->count > 0 && ports != list->port_count)
        return error_set(err, "\"%.100s\" has another number of ports than the backup before it",
                         text);
    list->items[list->count++] = backup;
    list->port_count = ports;
    return true;
}

static void clear_backups(void *field)
{
    *(struct backup_list *)field = (struct backup_list){ 0 };
}

static json_t *show_backups(const void *field)
{
    const struct backup_list *list = field;
    json_t *array = json_array();

    for (size_t i = 0; i < list->count; i++)
        array = json_appended(array, show_range(endpoint_text(&list->items[i]).text,
                                                list->items[i].addr.port, list->port_count));
    return array;
}

const struct option_type type_backups = { SHAPE_LIST, add_backup, .clear = clear_backups,
                                          .show = show_backups };

static bool parse_probe(const char *text, void *field, struct error *err)
{
    const char *digits = strncasecmp(text, "0x", 2) == 0 ? text + 2 : text;
    struct probe_spec *probe = field;

    if (sodium_hex2bin(probe->data, sizeof probe->data, digits, strlen(digits), ": ", &probe->len,
                       NULL) != 0 ||
        probe->len == 0)
        return error_set(err, "\"%.100s\" is not 1 to %d bytes in hex (such as ffffffff54)", text,
                         PROBE_QUESTION_MAX);
    return true;
}

static json_t *show_probe(const void *field)
{
    const struct probe_spec *probe = field;
    char hex[2 * PROBE_QUESTION_MAX + 1];

    return probe->len ? json_text(sodium_bin2hex(hex, sizeof hex, probe->data, probe->len))
                      : json_null();
}

const struct option_type type_probe = { SHAPE_TEXT, parse_probe, .show = show_probe };

static bool parse_server_timeout(const char *text, void *field, struct error *err)
{
    return type_seconds.parse(text, field, err) &&
           (*(const uint64_t *)field >= SERVER_DOWN_AFTER_MS * NS_PER_MS ||
            error_set(err, "\"%.100s\" is too short to find a server down (use %gs or more)", text,
                      SERVER_DOWN_AFTER_MS / 1000.0));
}

static json_t *show_server_timeout(const void *field)
{
    return *(const uint64_t *)field ? type_seconds.show(field) : json_null();
}

const struct option_type type_server_timeout = { SHAPE_NUMBER, parse_server_timeout,
                                                 .show = show_server_timeout };

static bool parse_protocol(const char *text, void *field, struct error *err)
{
    return game_parse(text, field, err);
}

static json_t *show_protocol(const void *field)
{
    return json_text(ROUTE_OF(field, game)->game->name);
}

const struct option_type type_protocol = { SHAPE_TEXT, parse_protocol, .show = show_protocol };

static bool parse_source_pool(const char *text, void *field, struct error *err)
{
    struct pool_spec *pool = field;
    struct span span;

    pool->range = (struct cidr){ 0 };
    if (strcasecmp(text, "auto") == 0)
        pool->mode = POOL_AUTO;
    else if (strcasecmp(text, "off") == 0)
        pool->mode = POOL_OFF;
    else if (span_parse(text, &span, err))
        pool->mode = POOL_RANGE;
    else
        return error_set(err, "\"%.100s\" is not auto, off or a range (such as 10.99.0.0/16)",
                         text);
    return pool->mode != POOL_RANGE || span_is_cidr(&span, &pool->range) ||
           error_set(err, "\"%.100s\" is not a whole network, as a pool must be (such as %s)", text,
                     "10.99.0.0/16");
}

static json_t *show_source_pool(const void *field)
{
    const struct pool_spec *pool = field;

    if (pool->mode == POOL_RANGE)
        return json_text(cidr_text(&pool->range).text);
    return json_text(pool->mode == POOL_AUTO ? "auto" : "off");
}

const struct option_type type_source_pool = { SHAPE_TEXT, parse_source_pool,
                                              .show = show_source_pool };

static bool parse_pool_key(const char *text, void *field, struct error *err)
{
    struct pool_spec *pool = field;
    uint8_t hash[crypto_hash_sha256_BYTES];

    if (!*text)
        return error_set(err, "the key is empty (use a long random text)");
    crypto_hash_sha256(hash, (const uint8_t *)text, strlen(text));
    memcpy(pool->key, hash, sizeof pool->key);
    pool->has_key = true;
    return true;
}

const struct option_type type_pool_key = { SHAPE_TEXT, parse_pool_key };

static bool parse_link(struct route_builder *builder, void *field, const char *text,
                       struct error *err)
{
    (void)err;
    builder->route->has_link_spec |= strchr(text, '=') || tc_recognises(text);
    return source_link(builder->source, text, field);
}

static json_t *show_link(const void *field)
{
    const struct link_spec *spec = *(struct link_spec *const *)field;

    return json_text(link_spec_text(spec));
}

static void clear_link(void *field)
{
    link_spec_unref(*(struct link_spec **)field);
}

static bool retain_link(void *field)
{
    link_spec_ref(*(struct link_spec **)field);
    return true;
}

const struct option_type type_link = { SHAPE_TEXT, .apply = parse_link, .clear = clear_link,
                                       .retain = retain_link, .show = show_link };

static bool parse_links(struct route_builder *builder, void *field, const char *text,
                        struct error *err)
{
    struct link_spec **links = field;

    builder->route->has_link_spec = false;
    if (!parse_link(builder, &links[UP], text, err))
        return false;
    link_spec_unref(links[DOWN]);
    links[DOWN] = link_spec_ref(links[UP]);
    return true;
}

static json_t *show_links(const void *field)
{
    struct link_spec *const *links = field;

    return link_spec_equal(links[UP], links[DOWN]) ? show_link(&links[UP]) : json_null();
}

/* It owns nothing: the rows of the two directions do. */
const struct option_type type_links = { SHAPE_TEXT, .apply = parse_links, .show = show_links };

static bool parse_seed(struct route_builder *builder, void *field, const char *text,
                       struct error *err)
{
    builder->route->has_seed = true;
    return parse_number(text, 0, UINT64_MAX, field, err);
}

static json_t *show_seed(const void *field)
{
    const struct route_spec *route = ROUTE_OF(field, seed);

    if (!route->has_seed)
        return json_null();
    return route->seed <= JSON_EXACT_MAX ? json_count(route->seed)
                                         : json_sprintf("%" PRIu64, route->seed);
}

const struct option_type type_seed = { SHAPE_NUMBER, .apply = parse_seed, .show = show_seed };

static void clear_scenario(void *field)
{
    struct scenario **scenario = field;

    scenario_unref(*scenario);
    *scenario = NULL;
}

static bool retain_scenario(void *field)
{
    scenario_ref(*(struct scenario **)field);
    return true;
}

static bool parse_scenario(struct route_builder *builder, void *field, const char *text,
                           struct error *err)
{
    struct scenario **scenario = field;
    char *path;

    clear_scenario(scenario);
    if (!*text)
        return true;
    path = source_path(builder->source, text);
    if (!path)
        return false;
    *scenario = scenario_load(path, err);
    builder->source->fault->in_file |= !*scenario;
    free(path);
    return *scenario != NULL;
}

const struct option_type type_scenario = { SHAPE_TEXT, .apply = parse_scenario,
                                           .clear = clear_scenario, .retain = retain_scenario };

static bool parse_proxy_protocol(const char *text, void *field, struct error *err)
{
    enum proxy_protocol *mode = field;
    bool every = true;

    if (strcasecmp(text, "first") == 0)
        *mode = PROXY_PROTOCOL_FIRST;
    else if (strcasecmp(text, "every") == 0 || parse_boolean(text, &every, err))
        *mode = every ? PROXY_PROTOCOL_EVERY : PROXY_PROTOCOL_OFF;
    else
        return error_set(err, "\"%.100s\" is not true, false, every or first", text);
    return true;
}

static json_t *show_proxy_protocol(const void *field)
{
    enum proxy_protocol mode = *(const enum proxy_protocol *)field;

    return mode == PROXY_PROTOCOL_FIRST ? json_text("first")
                                        : json_boolean(mode == PROXY_PROTOCOL_EVERY);
}

const struct option_type type_proxy_protocol = { SHAPE_BOOLEAN_OR_TEXT, parse_proxy_protocol,
                                                 .show = show_proxy_protocol };

enum { DSCP_MAX = 63, ECN_BITS = 2 };

static bool parse_dscp(const char *text, void *field, struct error *err)
{
    uint64_t dscp;

    if (!parse_number(text, 0, DSCP_MAX, &dscp, err))
        return false;
    *(struct dscp_spec *)field =
        (struct dscp_spec){ DSCP_MAX << ECN_BITS, (uint8_t)(dscp << ECN_BITS) };
    return true;
}

static json_t *show_dscp(const void *field)
{
    const struct dscp_spec *dscp = field;

    return dscp->mask ? json_count(dscp->tos >> ECN_BITS) : json_null();
}

const struct option_type type_dscp = { SHAPE_NUMBER, parse_dscp, .show = show_dscp };
