#include "config/config.h"

#include "config/access_lists.h"
#include "config/defaults.h"
#include "config/log_level.h"
#include "config/route_builder.h"
#include "config/scenario_file.h"
#include "games/game.h"
#include "options/toml/parse.h"

#include <stdlib.h>
#include <string.h>

/* The top level is two tables, the flags laid over the file. */
struct loader {
    struct config *config;
    struct fault fault;
    struct source flags;
    struct source file;
    struct route_builder top;
};

/* These have one route of their own making, and no server to name. */
static bool is_test_bed(enum config_mode mode)
{
    return mode == MODE_LAB || mode == MODE_RUN || mode == MODE_DEMO;
}

struct config *config_new(enum config_mode mode)
{
    struct config *config = malloc(sizeof *config);

    if (!config)
        return NULL;
    *config = (struct config){ .mode = mode, .state_dir_lazy = mode == MODE_ET };
    if (defaults_fill(config))
        return config;
    config_free(config);
    return NULL;
}

void config_free(struct config *config)
{
    const struct option_row *option;

    if (!config)
        return;
    for (size_t i = 0; i < config->route_count; i++)
        route_spec_unref(config->routes[i]);
    free(config->routes);
    route_spec_unref(config->defaults);
    free(config->path);
    for (size_t i = 0; (option = option_at(i)); i++)
        if (option->scope == SCOPE_PROCESS && option->type->clear)
            option->type->clear(option_field(option, config, NULL));
    toml_free(config->flags);
    toml_free(config->file);
    free(config);
}

bool config_given(const struct config *config, const char *key)
{
    return toml_get(config->flags, key) || toml_get(config->file, key);
}

/* Points the error at where this top-level key is set. */
static bool blame_top(struct loader *loader, const char *key)
{
    const struct toml_value *value = toml_get(loader->config->file, key);

    if (value && !toml_get(loader->config->flags, key))
        return source_blame(&loader->file, key, value->place);
    return source_blame(&loader->flags, key, (struct toml_place){ 0 });
}

static bool apply_layer(struct loader *loader, const struct source *source,
                        const struct toml_value *table)
{
    struct inspect_config *inspect = &loader->config->inspect;

    loader->top.source = source;
    if (!route_builder_apply(&loader->top, table))
        return false;
    /* Saying how to inspect asks for it, unless the same layer says whether. */
    TOML_EACH (member, table)
        if (strncmp(member->key, "inspect_", strlen("inspect_")) == 0 &&
            !toml_get(table, "inspect"))
            inspect->enabled |=
                inspect->raw || inspect->json || inspect->secrets || inspect->only || inspect->hide;
    return true;
}

static bool load_top_lists(struct loader *loader)
{
    const char *key =
        access_lists_load(loader->config->defaults, loader->config, loader->fault.err);

    /* A flag that names a bad file is no mistake in the flags. */
    loader->fault.in_file |= key != NULL;
    return !key || blame_top(loader, key);
}

static bool apply_top_level(struct loader *loader)
{
    struct config *config = loader->config;

    if (!config_given(config, "log_level") &&
        !log_level_from_environment(&config->log.level, loader->fault.err))
        return false;
    loader->top = (struct route_builder){ config, config->defaults };
    if ((config->file && !apply_layer(loader, &loader->file, config->file)) ||
        !apply_layer(loader, &loader->flags, config->flags) || !load_top_lists(loader))
        return false;
    return is_test_bed(config->mode) || defaults_settle(config->defaults, config, NULL) ||
           error_no_memory(loader->fault.err);
}

static bool add_main_route(struct loader *loader)
{
    struct config *config = loader->config;
    struct error *err = loader->fault.err;
    const char *key = NULL;

    if (config_given(config, "server")) {
        key = route_builder_check_route(&loader->top, err);
    } else if (config->defaults->port_count > 1) {
        error_set(err, "a range of ports needs a server with an equal range (use one port)");
        key = "listen";
    } else if (!is_test_bed(config->mode)) {
        return true;
    }
    if (key)
        return blame_top(loader, key);
    config->routes[0] = route_spec_copy(config->defaults);
    if (!config->routes[0])
        return error_no_memory(err);
    config->route_count = 1;
    return true;
}

static bool check_pair(const struct source *file, const struct toml_value *table,
                       const struct route_spec *route, const struct route_spec *earlier)
{
    const char *whose = route_spec_is_main(earlier) ? "the hub, the route" : "the route";

    if (strcmp(route->name, earlier->name) == 0)
        return source_refuse(file, toml_get(table, "name"),
                             "\"%s\" is a duplicate (give each route its own name)", route->name);
    if (route_specs_clash(route, earlier))
        return source_refuse(file, toml_get(table, "listen"),
                             "\"%s\" clashes with the port of %s \"%s\" (give each route its own)",
                             toml_get(table, "listen")->text, whose, earlier->name);
    if (route->record_path && earlier->record_path &&
        strcmp(route->record_path, earlier->record_path) == 0)
        return source_refuse(file, toml_get(table, "record"),
                             "the route \"%s\" records to \"%s\" too (give each its own file)",
                             earlier->name, route->record_path);
    return true;
}

/* Adds each [[route]] after "main", if that is there. The config has room for them. */
static bool add_further_routes(struct config *config, const struct source *file,
                               const struct toml_value *tables)
{
    struct hop hops[ROUTES_MAX];

    if (config->route_count)
        hops[0] = route_builder_hop(config->routes[0]);
    TOML_EACH (table, tables) {
        struct route_spec *route = route_builder_further_route(config, file, table);

        if (!route)
            return false;
        hops[config->route_count] = route_builder_hop(route);
        config->routes[config->route_count++] = route;
        if (route_spec_is_main(route))
            return source_refuse(file, toml_get(table, "name"),
                                 "\"main\" is a duplicate: it is the route that the top level "
                                 "describes (use another name)");
        for (size_t i = 0; i + 1 < config->route_count; i++)
            if (!check_pair(file, table, route, config->routes[i]))
                return false;
        if (hops_loop(hops, config->route_count, config->route_count - 1, ip_is_loopback))
            return source_refuse(file, toml_get(table, "server"),
                                 "\"%s\" is a route that leads back here, so this one points at "
                                 "itself (name a game server)",
                                 toml_get(table, "server")->text);
    }
    return true;
}

static bool check_something_to_do(struct loader *loader)
{
    const struct config *config = loader->config;
    struct error *err = loader->fault.err;

    if (config->mode == MODE_ET)
        return config->route_count > 0 || config->et.control.given ||
               error_set(err, "there is nothing to relay (give UPSTREAM as HOST:PORT, --control "
                              "ADDR, or both)");
    if (is_test_bed(config->mode) || config_given(config, "server"))
        return true;
    if (config->route_count > 0 || config->admin.given) {
        const struct option_row *option;

        for (size_t i = 0; (option = option_at(i)); i++) {
            if (option->scope != SCOPE_OWN_ROUTE || !config_given(config, option->key))
                continue;
            error_set(err, "this is for the route \"main\", which has no server (set one)");
            return blame_top(loader, option->key);
        }
        return true;
    }
    if (!config->file)
        return error_set(err, "--server is required (such as --server 127.0.0.1:8310; see --help)");
    return source_refuse(&loader->file, config->file,
                         "there is nothing to relay (set server = \"HOST:PORT\", or add a "
                         "[[route]])");
}

/* The top level may hold a game's keys for routes to inherit, if any can. */
static bool check_game_keys_are_used(struct loader *loader)
{
    const struct config *config = loader->config;
    const struct toml_value *layers[] = { config->flags, config->file };

    if (config->mode == MODE_ET || config->admin.given)
        return true;
    for (size_t i = 0; i < ARRAY_LEN(layers); i++) {
        const char *key = route_builder_check_game_keys(layers[i], config->routes,
                                                        config->route_count, loader->fault.err);

        if (key)
            return blame_top(loader, key);
    }
    return true;
}

static bool let_games_join_routes(struct loader *loader)
{
    const struct config *config = loader->config;
    const struct route_set set = { config->routes, config->route_count, config->defaults,
                                   &loader->file, config->file };

    for (size_t i = 0; game_list[i]; i++)
        if (game_list[i]->join_routes && !game_list[i]->join_routes(&set))
            return false;
    return true;
}

static bool build(struct loader *loader)
{
    struct config *config = loader->config;
    const struct toml_value *routes = toml_get(config->file, "route");

    if (!apply_top_level(loader) || !source_expect_tables(&loader->file, routes, ROUTES_MAX - 1))
        return false;
    config->routes = calloc(1 + (routes ? routes->count : 0), sizeof(struct route_spec *));
    if (!config->routes)
        return error_no_memory(loader->fault.err);
    return add_main_route(loader) &&
           (!routes || add_further_routes(config, &loader->file, routes)) &&
           check_something_to_do(loader) && check_game_keys_are_used(loader) &&
           let_games_join_routes(loader);
}

/* `midlane check` takes a scenario too. The config then holds nothing else. */
static bool build_scenario(struct loader *loader)
{
    struct config *config = loader->config;

    if (config->flags->count > 1)
        return error_set(loader->fault.err, "a scenario is checked alone (leave out the flags)");
    loader->fault.in_file = true;
    config->defaults->scenario = scenario_read(config->path, config->file, loader->fault.err);
    return config->defaults->scenario != NULL;
}

/* A file is checked as the command that could run it. */
static enum config_mode mode_to_check(const struct toml_value *flags, const struct toml_value *file)
{
    bool is_et = toml_get(flags, "control") || toml_get(file, "control") ||
                 toml_get(flags, "ports") || toml_get(file, "ports");

    return is_et ? MODE_ET : MODE_RELAY;
}

struct config *config_load(enum config_mode mode, struct toml_value *flags, bool *bad_usage,
                           struct error *err)
{
    const struct toml_value *path = toml_get(flags, "config");
    struct toml_value *file = path ? toml_parse_file(path->text, err) : NULL;
    struct loader loader = {
        .fault = { err },
        .flags = { SOURCE_FLAGS, NULL, &loader.fault },
        .file = { SOURCE_FILE, path ? path->text : NULL, &loader.fault },
    };
    struct config *config;

    *bad_usage = false;
    if (path && !file)
        return NULL;
    config = config_new(mode == MODE_CHECK ? mode_to_check(flags, file) : mode);
    if (!config) {
        toml_free(file);
        error_no_memory(err);
        return NULL;
    }
    config->file = file;
    config->flags = toml_ref(flags);
    config->path = path ? strdup(path->text) : NULL;
    loader.config = config;
    if (path && !config->path)
        error_no_memory(err);
    else if (mode == MODE_CHECK && scenario_is_meant(file) ? build_scenario(&loader)
                                                           : build(&loader))
        return config;
    else
        *bad_usage = !loader.fault.in_file;
    config_free(config);
    return NULL;
}

struct config *config_reload(const struct config *old, struct error *err)
{
    bool bad_usage;

    return config_load(old->mode, old->flags, &bad_usage, err);
}
