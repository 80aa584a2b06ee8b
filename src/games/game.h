/*
 * All that the rest of midlane knows of a game. A game is a folder that defines NAME_game, and a
 * row in games/list.c. These are constants, so any thread may read them.
 */
#pragma once

#include "base/writer.h"
#include "options/option.h"

/* The routes of one config, while they may still be changed. */
struct route_set {
    struct route_spec *const *routes; /* "main" if there is one, then one for each [[route]]. */
    size_t count;
    struct route_spec *defaults; /* What routes made through an API inherit. */
    const struct source *file;
    const struct toml_value *top; /* The file's top level, or NULL without a file. */
};

/* Its texts last as long as the spec that it came from. */
struct rule_info {
    const char *name;
    const char *message;
    const char *action;
    uint64_t hits; /* On all routes together. */
};

/* All but the name and the protocol may be left out. */
struct game {
    const char *name;  /* What `protocol` takes. */
    const char *title; /* Above its flags in --help. */
    const struct protocol *protocol;
    const struct dissector *dissector;
    unsigned abilities;                /* Of a route: bits of enum ability. */
    const struct name_rule *name_rule; /* With ABILITY_NAMES. */
    /* What goes wrong if its server sees all players at one address, and the cure. */
    const char *one_address_warning;
    /* Writes the table of this classifier, once: FAST_TABLE_BYTES, zeroed and aligned to 8. */
    void (*fill_fast_table)(void *table);
    uint32_t classifier;

    /*
     * For `auto`: whether a client's first datagram is this game's. The server is probed as the
     * default game's, and a protocol's probe_step, probed, resolved and flags go unused there.
     */
    bool (*claims)(const uint8_t *data, size_t len);
    /* Whether a route that names it takes a player of this dialect. NULL for all. */
    bool (*admits_dialect)(const struct route_spec *route, const char *dialect);
    /* `auto` gives it the traffic that no other game claims, and any route may have its keys. */
    bool is_default;
    enum config_mode mode; /* A command of its own, whose routes play it. */

    struct option_table options;
    size_t settings_size;                  /* They start zeroed, and its rows fill them in. */
    const struct option_default *defaults; /* For rows not its own. A NULL key ends them. */
    /* For each route, whatever it plays. Returns the key at fault and sets the error, or NULL. */
    const char *(*check_route)(const struct route_spec *route, struct error *err);
    /* Called for every config, to check routes against each other and to link them. */
    bool (*join_routes)(const struct route_set *set);
    /* Hands on what outlasts a reload, from one config's defaults to the next's, not yet in use. */
    void (*carry_over)(struct route_spec *next, const struct route_spec *old);
    /* The config's rule at this place. False past the last. */
    bool (*describe_rule)(const struct route_spec *defaults, size_t index, struct rule_info *info);
    /* For `midlane check --say`: writes what the route's rules would do to a player's line. */
    bool (*rehearse)(const struct route_spec *route, const char *line, struct writer *report,
                     struct error *err);
    /* Whether the route is meant to be in the game's browser. */
    bool (*registers)(const struct route_spec *route);
    /* What to add to a route's line in `midlane check`, and to the log when the route starts. */
    void (*write_route)(struct writer *w, const struct route_spec *route);
    void (*log_route)(const struct route_spec *route, const struct addr *listen);
};

/* The field of a game's row: a member of its struct NAME_settings. */
/* clang-format off */
#define GAME_SETTING(name, member) { OPTION_MEMBER(struct name##_settings, member), &name##_game, true }
/* clang-format on */

/* With NULL after the last. */
extern const struct game *const game_list[];
/* No games themselves, but what `protocol` takes beside them. */
extern const struct game auto_game, raw_game;

/* Finds a game by its name. The error lists them. */
bool game_parse(const char *name, const struct game **game, struct error *err);
/* What a command's routes play unless they say. */
const struct game *game_of_mode(enum config_mode mode);
/* This game's settings on a route, whatever that plays. */
void *game_settings(const struct game *game, const struct route_spec *route);
/* Whether a route whose protocol is `chosen` plays this game. */
bool game_is_played(const struct game *game, const struct game *chosen);
/* What a route whose protocol is `chosen` runs. */
const struct protocol *game_protocol(const struct game *chosen);
/* Those of all the games that it plays. A lab has none. */
unsigned game_abilities(const struct route_spec *route);
/* Whether any game is to list the route in its browser. */
bool game_registers(const struct route_spec *route);
/* For a route without a pool to a server off loopback, or else NULL. `server` is NULL if unknown.
 */
const char *game_one_address_warning(const struct route_spec *route, const struct ip *server);
/* Each game's carry_over. */
void games_carry_over(struct route_spec *next, const struct route_spec *old);
/* For the one list of rules: the describe_rule of the first game that has one. */
bool games_describe_rule(const struct route_spec *defaults, size_t index, struct rule_info *info);
/* For the one table of names: the rule of the first game that has one. */
const struct name_rule *games_name_rule(void);
