#include "games/ddnet/listing/options.h"

#include "base/json.h"
#include "games/ddnet/listing/challenge.h"
#include "games/ddnet/settings.h"
#include "options/types.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define TOKEN_VARIABLE "MIDLANE_COMMUNITY_TOKEN"

/* It is a secret, so no error quotes it. */
static bool read_token(char out[COMMUNITY_TOKEN_MAX + 1], struct error *err)
{
    const char *text = getenv(TOKEN_VARIABLE);
    size_t len = text ? strlen(text) : 0;

    while (len > 0 && isspace((unsigned char)text[len - 1]))
        len--;
    if (len > COMMUNITY_TOKEN_MAX)
        return error_set(err, TOKEN_VARIABLE " is longer than the limit of %d bytes",
                         COMMUNITY_TOKEN_MAX);
    memcpy(out, text ? text : "", len);
    out[len] = '\0';
    return ddnet_is_header_word(out) ||
           error_set(err, TOKEN_VARIABLE " holds a space or another character that no token has");
}

static bool parse_register(const char *text, void *field, struct error *err)
{
    struct ddnet_settings *ddnet = CONTAINER_OF(field, struct ddnet_settings, registers);

    return parse_boolean(text, field, err) &&
           (!ddnet->registers || read_token(ddnet->community_token, err));
}

static json_t *show_register(const void *field)
{
    return json_boolean(*(const bool *)field);
}

const struct option_type ddnet_type_register = { SHAPE_BOOLEAN, parse_register,
                                                 .show = show_register };

static bool parse_url(const char *text, void *field, struct error *err)
{
    return url_parse(text, field, err);
}

static json_t *show_url(const void *field)
{
    return json_text(((const struct url *)field)->text);
}

const struct option_type ddnet_type_register_url = { SHAPE_TEXT, parse_url, .show = show_url };

const char *ddnet_register_check(const struct route_spec *route, struct error *err)
{
    if (!ddnet_settings_of(route)->registers || game_is_played(&ddnet_game, route->game))
        return NULL;
    error_set(err,
              "only DDNet can be listed this way, and the protocol is \"%s\" (use auto or ddnet)",
              route->game->name);
    return "register";
}
