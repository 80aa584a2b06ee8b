#include "services/et/servers.h"

#include "base/json.h"
#include "base/text.h"
#include "store/fields.h"

#include <sodium.h>
#include <stdlib.h>
#include <string.h>

static const char format_name[] = "midlane-et-servers";

struct et_key_hash et_key_hash(const char *key)
{
    struct et_key_hash hash;

    crypto_hash_sha256(hash.bytes, (const uint8_t *)key, strlen(key));
    return hash;
}

struct et_fingerprint et_fingerprint(const struct et_key_hash *hash)
{
    struct et_fingerprint fingerprint;

    sodium_bin2hex(fingerprint.text, sizeof fingerprint.text, hash->bytes,
                   ET_FINGERPRINT_DIGITS / 2);
    return fingerprint;
}

bool et_secret_check(const char *secret, struct error *err)
{
    size_t len = strlen(secret);
    size_t characters = 0;

    for (size_t i = 0; i < len; i++) {
        uint8_t byte = (uint8_t)secret[i];

        if (byte < ' ' || byte == 0x7f || (byte == ' ' && (i == 0 || i == len - 1)))
            return error_set(err, "has a control character, or a space at one end");
        characters += (byte & 0xc0) != 0x80;
    }
    if (characters < ET_SECRET_MIN)
        return error_set(err, "has %zu characters (use %d or more, as from `openssl rand -hex 32`)",
                         characters, ET_SECRET_MIN);
    return len <= ET_KEY_MAX || error_set(err, "is longer than %d bytes", ET_KEY_MAX);
}

char *et_token_read(struct error *err)
{
    const char *given = getenv(ET_TOKEN_VARIABLE);
    size_t len = given ? strlen(given) : 0;
    char *token;

    if (!given) {
        error_set(err,
                  "$" ET_TOKEN_VARIABLE " is not set (the control API needs a token of %d or "
                  "more characters)",
                  ET_SECRET_MIN);
        return NULL;
    }
    while (len > 0 && strchr(" \t\r\n", given[len - 1]))
        len--;
    token = strndup(given, len);
    if (!token) {
        error_no_memory(err);
    } else if (!et_secret_check(token, err)) {
        error_prefix(err, "$" ET_TOKEN_VARIABLE " ");
        free(token);
        token = NULL;
    }
    return token;
}

void et_servers_fini(struct et_servers *servers)
{
    free(servers->items);
    *servers = (struct et_servers){ 0 };
}

static bool read_server(json_t *object, struct et_server *out, struct error *why)
{
    const char *name;
    const char *upstream;
    const char *hash;
    size_t name_len;
    size_t hash_len;
    json_int_t port;
    json_int_t since;
    json_error_t problem;

    if (json_unpack_ex(object, &problem, 0, "{s:s%, s:I, s:s, s:s%, s:I}", "name", &name, &name_len,
                       "port", &port, "upstream", &upstream, "key_sha256", &hash, &hash_len,
                       "since", &since) != 0)
        return error_set(why, "%s", problem.text);
    if (strlen(name) != name_len || !text_copy(out->name, sizeof out->name, name))
        return error_set(why, "its name holds a NUL or is longer than %d bytes", ET_NAME_MAX);
    if (port < 1 || port > UINT16_MAX)
        return error_set(why, "%" JSON_INTEGER_FORMAT " is not a port", port);
    if (!addr_parse(upstream, &out->upstream, why))
        return false;
    if (hash_len != (size_t)2 * ET_HASH_BYTES ||
        sodium_hex2bin(out->key.bytes, ET_HASH_BYTES, hash, hash_len, NULL, NULL, NULL) != 0)
        return error_set(why, "key_sha256 is not %d hex digits", 2 * ET_HASH_BYTES);
    out->port = (uint16_t)port;
    out->since_s = since;
    return true;
}

static bool check_unique(const struct et_servers *earlier, const struct et_server *server,
                         struct error *why)
{
    if (et_servers_by_port(earlier, server->port) || et_servers_by_key(earlier, &server->key) ||
        et_servers_by_upstream(earlier, &server->upstream))
        return error_set(why, "it has an earlier one's port, key or upstream");
    return true;
}

bool et_servers_check(json_t *value, struct error *why)
{
    const char *format = json_string_value(json_object_get(value, "format"));
    json_t *list = json_object_get(value, "servers");

    if (!format || strcmp(format, format_name) != 0 ||
        json_integer_value(json_object_get(value, "version")) != FORMAT_VERSION)
        return error_set(why, "it is not version %d of \"%s\"", FORMAT_VERSION, format_name);
    if (!json_is_array(list) || json_array_size(list) > ET_SERVERS_MAX)
        return error_set(why, "\"servers\" is not an array of at most %d", ET_SERVERS_MAX);
    return true;
}

bool et_servers_from_json(json_t *value, struct et_servers *out, struct bad_entries *bad,
                          struct error *why)
{
    json_int_t stale = json_integer_value(json_object_get(value, "stale_bans"));
    json_t *list = json_object_get(value, "servers");

    *out = (struct et_servers){ 0 };
    if (!et_servers_check(value, why))
        return false;
    out->items = calloc(json_array_size(list) + 1, sizeof *out->items);
    if (!out->items)
        return error_no_memory(why);
    if (stale > 0 && stale <= UINT16_MAX)
        out->stale_bans = (uint16_t)stale;
    for (size_t i = 0; i < json_array_size(list); i++) {
        struct et_server server = { 0 };
        struct error fault;

        if (read_server(json_array_get(list, i), &server, &fault) &&
            check_unique(out, &server, &fault)) {
            out->items[out->count++] = server;
        } else {
            error_prefix(&fault, "server %zu: ", i + 1);
            bad_entries_add(bad, &fault);
        }
    }
    return true;
}

static json_t *server_to_json(const struct et_server *server)
{
    char hash[2 * ET_HASH_BYTES + 1];

    sodium_bin2hex(hash, sizeof hash, server->key.bytes, ET_HASH_BYTES);
    return json_pack("{s:o, s:i, s:o, s:s, s:I}", "name", json_text(server->name), "port",
                     server->port, "upstream", json_addr(&server->upstream), "key_sha256", hash,
                     "since", (json_int_t)server->since_s);
}

json_t *et_servers_to_json(const struct et_servers *servers)
{
    json_t *value =
        json_pack("{s:s, s:i, s:[]}", "format", format_name, "version", FORMAT_VERSION, "servers");

    if (servers->stale_bans)
        json_object_set_new(value, "stale_bans", json_integer(servers->stale_bans));
    for (size_t i = 0; i < servers->count; i++)
        json_array_append_new(json_object_get(value, "servers"),
                              server_to_json(&servers->items[i]));
    return value;
}

struct et_server *et_servers_by_key(const struct et_servers *servers, const struct et_key_hash *key)
{
    struct et_server *found = NULL;

    for (size_t i = 0; i < servers->count; i++)
        if (sodium_memcmp(servers->items[i].key.bytes, key->bytes, ET_HASH_BYTES) == 0)
            found = &servers->items[i];
    return found;
}

struct et_server *et_servers_by_port(const struct et_servers *servers, uint16_t port)
{
    for (size_t i = 0; i < servers->count; i++)
        if (servers->items[i].port == port)
            return &servers->items[i];
    return NULL;
}

struct et_server *et_servers_by_upstream(const struct et_servers *servers,
                                         const struct addr *upstream)
{
    for (size_t i = 0; i < servers->count; i++)
        if (addr_equal(&servers->items[i].upstream, upstream))
            return &servers->items[i];
    return NULL;
}

struct et_server *et_servers_by_route(const struct et_servers *servers, const char *route)
{
    for (size_t i = 0; i < servers->count; i++)
        if (strcmp(servers->items[i].route, route) == 0)
            return &servers->items[i];
    return NULL;
}
