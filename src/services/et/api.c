#include "services/et/api.h"

#include "base/json.h"
#include "base/log.h"
#include "base/text.h"
#include "control/commands.h"
#include "services/lists.h"
#include "store/ban_file.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    BODY_MAX = 16 * 1024,
    CONNECTIONS_MAX = 256,
    IDLE_MS = 10000,
    /* A hundred years. */
    BAN_MINUTES_MAX = 100 * 366 * 24 * 60,
    MS_PER_MINUTE = 60000,
};

enum access { NEEDS_KEY, NEEDS_TOKEN };

static const int http_statuses[] = {
    [CHANGE_DONE] = 200, [CHANGE_INVALID] = 400, [CHANGE_CONFLICT] = 409, [CHANGE_FAILED] = 500
};

struct registration {
    struct http_call *call;
    struct et_server server;
};

static struct et_server *server_of(const struct http_call *call, const struct et_api *api)
{
    const char *key = http_bearer(call);
    struct et_key_hash hash = et_key_hash(key ? key : "");

    return key ? et_servers_by_key(&api->registry.servers, &hash) : NULL;
}

static bool admit(struct http_call *call, const struct http_route *route, void *arg)
{
    const struct et_api *api = arg;
    bool needs_token = route && route->access == NEEDS_TOKEN;

    if ((needs_token || !route) && http_bearer_is(call, api->token))
        return true;
    return (!needs_token && server_of(call, api)) ||
           http_fail(call, 401, "%s",
                     needs_token
                         ? "wrong token (send \"Authorization: Bearer\" with the relay's token)"
                         : "unknown key (register the server with PUT /server)");
}

/* These answer 400 when they return false. A field that is null counts as absent. */

static bool read_text(struct http_call *call, json_t *body, const char *field, bool required,
                      char *out, size_t size)
{
    json_t *value = json_member(body, field);

    *out = '\0';
    if (!required && !value)
        return true;
    if (!json_is_string(value))
        return http_fail_field(call, 400, field, "\"%s\" must be a string", field);
    if (!text_copy(out, size, json_string_value(value)))
        return http_fail_field(call, 400, field, "\"%s\" is longer than %zu bytes", field,
                               size - 1);
    return true;
}

static bool read_port(struct http_call *call, json_t *body, const char *field, uint16_t *out)
{
    json_int_t port = json_integer_value(json_object_get(body, field));

    *out = (uint16_t)port;
    return (port >= 1 && port <= UINT16_MAX) ||
           http_fail_field(call, 400, field, "\"%s\" must be a whole number from 1 to 65535",
                           field);
}

static bool is_one_host(const struct ip *ip)
{
    return !ip_is_any(ip) &&
           (ip_is_v4(ip) ? ip_to_v4(ip) < INADDR_UNSPEC_GROUP : ip->bytes[0] != 0xff);
}

static bool read_upstream(struct http_call *call, json_t *body, struct addr *out)
{
    struct addr_text ip;
    struct error err;

    *out = http_peer(call);
    if (!read_port(call, body, "upstream_port", &out->port) ||
        !read_text(call, body, "upstream_ip", false, ip.text, sizeof ip.text))
        return false;
    if (ip.text[0] && !ip_parse(ip.text, &out->ip, &err))
        return http_fail_field(call, 400, "upstream_ip", "upstream_ip: %s", err.text);
    if (!is_one_host(&out->ip))
        return http_fail_field(call, 400, "upstream_ip", "\"%s\" is not one machine's address",
                               ip.text);
    return true;
}

static bool read_key(struct http_call *call, json_t *body, struct et_key_hash *out)
{
    char key[ET_KEY_MAX + 1];
    struct error err;

    if (!read_text(call, body, "key", true, key, sizeof key))
        return false;
    *out = et_key_hash(key);
    if (!et_secret_check(key, &err))
        return http_fail_field(call, 400, "key", "the key %s", err.text);
    if (http_bearer_is(call, key))
        return http_fail_field(call, 400, "key",
                               "the key is the token, which other admins know too");
    return true;
}

static void reply_server(struct http_call *call, const struct et_server *server)
{
    http_reply(call, 200,
               json_pack("{s:i, s:o, s:o, s:I, s:b}", "port", server->port, "upstream",
                         json_addr(&server->upstream), "name", json_text(server->name), "since",
                         (json_int_t)server->since_s, "alive", server->alive));
}

static void refuse_registration(struct http_call *call, const struct et_server *server, int status,
                                const struct error *err)
{
    struct addr peer = http_peer(call);

    log_at(status >= 500 ? LOG_ERROR : LOG_INFO, "registration refused",
           FIELD_TEXT("from", ip_text(&peer.ip).text), FIELD_ADDR("upstream", &server->upstream),
           FIELD_COUNT("port", server->port), FIELD_TEXT("error", err->text));
    http_fail_error(call, status, NULL, err);
}

static int explain_proof(const struct et_server *server, enum proof_result result,
                         struct error *err)
{
    struct addr_text upstream = addr_text(&server->upstream);

    if (result == PROOF_CANCELLED)
        error_set(err, "the relay is stopping");
    else if (result == PROOF_SILENT)
        error_set(err, "%s does not answer getstatus from the relay", upstream.text);
    else
        error_set(err, "%s shows %s " ET_PROOF_CVAR " (in its console: sets " ET_PROOF_CVAR " %s)",
                  upstream.text, result == PROOF_ABSENT ? "no" : "another",
                  et_fingerprint(&server->key).text);
    return result == PROOF_CANCELLED ? 503 : 403;
}

static void on_proof(void *arg, enum proof_result result)
{
    struct registration *registration = arg;
    struct et_registry *registry = &((struct et_api *)http_arg(registration->call))->registry;
    const struct et_server *server = &registration->server;
    struct error err;
    /* This checks again, since another registration may have won while the proof ran. */
    int status = result == PROOF_SHOWN ? http_statuses[et_registry_put(registry, server, &err)]
                                       : explain_proof(server, result, &err);

    if (status == 200)
        reply_server(registration->call, et_servers_by_port(&registry->servers, server->port));
    else
        refuse_registration(registration->call, server, status, &err);
    free(registration);
}

static void put_server(struct http_call *call, void *arg)
{
    struct et_api *api = arg;
    json_t *body = http_body(call);
    struct et_server server = { 0 };
    struct et_fingerprint fingerprint;
    struct registration *registration;
    enum change_status status;
    struct error err;

    if (!body || !read_text(call, body, "name", true, server.name, sizeof server.name) ||
        !read_port(call, body, "port", &server.port) ||
        !read_upstream(call, body, &server.upstream) || !read_key(call, body, &server.key))
        return;
    status = et_registry_check(&api->registry, &server, &err);
    if (status != CHANGE_DONE) {
        refuse_registration(call, &server, http_statuses[status], &err);
        return;
    }
    fingerprint = et_fingerprint(&server.key);
    registration = malloc(sizeof *registration);
    if (!registration) {
        http_fail(call, 500, "out of memory");
        return;
    }
    *registration = (struct registration){ call, server };
    if (!proofs_start(&api->proofs, &server.upstream, &fingerprint, on_proof, registration, &err)) {
        refuse_registration(call, &server, 503, &err);
        free(registration);
    }
}

static void get_server(struct http_call *call, void *arg)
{
    reply_server(call, server_of(call, arg));
}

static void delete_server(struct http_call *call, void *arg)
{
    struct et_api *api = arg;
    struct error err;

    if (et_registry_remove(&api->registry, server_of(call, api), &err))
        http_reply_empty(call);
    else
        http_fail(call, 500, "%s", err.text);
}

static void reply_result(void *arg, const struct command *command,
                         const struct command_result *result)
{
    struct http_call *call = arg;

    if (result->status == COMMAND_NOT_FOUND)
        http_fail(call, 404, "%s is not banned", span_text(&command->target.range).text);
    else if (result->status != COMMAND_DONE)
        http_fail(call, 500, "%s", result->error.text);
    else if (command->kind == COMMAND_BAN)
        http_reply(call, 200, ban_to_json(&result->sanction));
    else
        http_reply_empty(call);
}

/* Confines the command to the key's own server. */
static void submit(struct http_call *call, struct et_api *api, struct command *command)
{
    const struct et_server *server = server_of(call, api);

    text_copy(command->target.route, sizeof command->target.route, server->route);
    snprintf(command->by, sizeof command->by, "key of port %u", server->port);
    commands_submit(api->registry.control, command, reply_result, call);
}

static struct selector own_route(const struct http_call *call, const struct et_api *api)
{
    struct selector own = { 0 };

    text_copy(own.route, sizeof own.route, server_of(call, api)->route);
    return own;
}

static void add_session(struct reply *reply, const struct session_info *session)
{
    reply_json(reply,
               json_pack("{s:o, s:i, s:I, s:o}", "client", json_addr(&session->client), "port",
                         session->source.port, "since", (json_int_t)(session->since_ms / MS_PER_S),
                         "source", json_addr(&session->source)));
}

static void get_sessions(struct http_call *call, void *arg)
{
    const struct et_api *api = arg;
    const struct selector own = own_route(call, api);

    list_reply_sessions(api->registry.control, call, &own, add_session);
}

static void get_bans(struct http_call *call, void *arg)
{
    const struct et_api *api = arg;
    /* Bans on every route are the operator's, and not this key's to see. */
    const struct sanction_filter own = { own_route(call, api), .without_global = true,
                                         .has_kind = true, .kind = SANCTION_BAN };

    list_reply_sanctions(api->registry.control, call, &own, ban_to_json);
}

static bool read_target(struct http_call *call, struct selector *target)
{
    struct error err;

    target->has_range = span_parse(http_param(call), &target->range, &err);
    return target->has_range || http_fail_field(call, 400, "ip", "%s", err.text);
}

static bool read_duration(struct http_call *call, json_t *body, int64_t *duration_ms)
{
    json_t *value = json_member(body, "minutes");
    double minutes = json_number_value(value);

    if (!value)
        return true;
    if (minutes <= 0 || minutes > BAN_MINUTES_MAX)
        return http_fail_field(
            call, 400, "minutes",
            "\"minutes\" must be a number above 0 and up to %d (leave it out for a ban "
            "until lifted)",
            BAN_MINUTES_MAX);
    *duration_ms = (int64_t)ceil(minutes * MS_PER_MINUTE);
    return true;
}

static void put_ban(struct http_call *call, void *arg)
{
    struct command command = { .kind = COMMAND_BAN };
    json_t *body = http_body(call);

    if (body && read_target(call, &command.target) &&
        read_text(call, body, "reason", false, command.reason, sizeof command.reason) &&
        read_duration(call, body, &command.duration_ms))
        submit(call, arg, &command);
}

static void delete_ban(struct http_call *call, void *arg)
{
    struct command command = { .kind = COMMAND_UNBAN };

    if (read_target(call, &command.target))
        submit(call, arg, &command);
}

static const struct http_route routes[] = {
    { "PUT", "/server", put_server, NEEDS_TOKEN },
    { "GET", "/server", get_server, NEEDS_KEY },
    { "DELETE", "/server", delete_server, NEEDS_KEY },
    { "GET", "/sessions", get_sessions, NEEDS_KEY },
    { "GET", "/bans", get_bans, NEEDS_KEY },
    { "PUT", "/bans/{ip}", put_ban, NEEDS_KEY },
    { "DELETE", "/bans/{ip}", delete_ban, NEEDS_KEY },
};

struct http_settings et_api_settings(struct et_api *api, const struct addr *listen)
{
    return (struct http_settings){ .listen = *listen,
                                   .routes = routes,
                                   .route_count = ARRAY_LEN(routes),
                                   .admit = admit,
                                   .arg = api,
                                   .max_body = BODY_MAX,
                                   .max_connections = CONNECTIONS_MAX,
                                   .idle_ms = IDLE_MS };
}
