#include "config/routes.h"

#include "config/route_builder.h"

#include <string.h>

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

/* `next` holds, for each route, the one that its server is, or ROUTES_MAX. */
static bool closes_loop(const struct config *config, size_t next[ROUTES_MAX])
{
    size_t last = config->route_count - 1;
    size_t at;

    next[last] = ROUTES_MAX;
    for (size_t i = 0; i < last; i++) {
        if (route_leads_to(config->routes[last], config->routes[i]))
            next[last] = i;
        if (route_leads_to(config->routes[i], config->routes[last]))
            next[i] = last;
    }
    /* There was no loop before this route, so the walk ends. */
    for (at = next[last]; at != ROUTES_MAX && at != last;)
        at = next[at];
    return at == last;
}

bool routes_read(struct config *config, const struct source *file, const struct toml_value *tables)
{
    size_t next[ROUTES_MAX] = { ROUTES_MAX };

    TOML_EACH (table, tables) {
        struct route_spec *route = route_builder_further_route(config, file, table);

        if (!route)
            return false;
        config->routes[config->route_count++] = route;
        if (route_spec_is_main(route))
            return source_refuse(file, toml_get(table, "name"),
                                 "\"main\" is a duplicate: it is the route that the top level "
                                 "describes (use another name)");
        for (size_t i = 0; i + 1 < config->route_count; i++)
            if (!check_pair(file, table, route, config->routes[i]))
                return false;
        if (closes_loop(config, next))
            return source_refuse(file, toml_get(table, "server"),
                                 "\"%s\" is a route that leads back here, so this one points at "
                                 "itself (name a game server)",
                                 toml_get(table, "server")->text);
    }
    return true;
}
