#include "control/route_news.h"

#include "base/log.h"
#include "games/game.h"

static void log_link(struct route *route, bool even_if_clean)
{
    struct route_info info;

    route_read(route, &info);
    if (even_if_clean || info.netem[UP] || info.netem[DOWN] || info.spec->scenario ||
        info.spec->links)
        log_info("netem active",
                 FIELD_TEXT("up", info.netem[UP] ? link_spec_text(info.netem[UP]) : "off"),
                 FIELD_TEXT("down", info.netem[DOWN] ? link_spec_text(info.netem[DOWN]) : "off"),
                 FIELD_COUNT("seed", info.seed), FIELD_TEXT("route", info.spec->name));
    link_specs_warn(info.netem, info.spec->name, 0);
    for (size_t i = 0; i < named_links_count(info.spec->links); i++)
        link_specs_warn(info.spec->links->items[i].link.netem, info.spec->name, 0);
    route_info_fini(&info);
}

void route_news_link(struct route *route)
{
    log_link(route, false);
}

static void log_route(struct route *route)
{
    const struct route_spec *spec = route_spec_of(route);
    bool has_server = spec->transport == TRANSPORT_SERVER;
    struct addr listen = route_listen(route);
    struct addr server = route_server(route);
    struct endpoint bound = spec->listen;

    bound.host[0] = 0;
    bound.addr = listen;
    log_link(route, spec->has_link_spec);
    for (size_t i = 0; game_list[i]; i++)
        if (game_list[i]->log_route)
            game_list[i]->log_route(spec, &listen);
    if (spec->transport != TRANSPORT_RUN)
        log_info("listening", FIELD_TEXT("listen", endpoint_text(&bound).text),
                 FIELD_TEXT("server", has_server ? endpoint_text(&spec->server).text : NULL),
                 FIELD_ADDR("resolved", spec->server.host[0] ? &server : NULL),
                 FIELD_TEXT("route", spec->name), FIELD_TEXT("protocol", spec->game->name),
                 spec->port_count > 1 ? FIELD_COUNT("ports", spec->port_count) : FIELD_END);
}

void route_news_stop(struct control *control, struct route *route, bool followed)
{
    struct addr listen = route_listen(route);

    if (!route_wait(route))
        control_announce_route(control, route, ROUTE_STOPPING);
    control_reap_soon(control);
    if (!followed)
        log_info("route removed", FIELD_TEXT("route", route_spec_of(route)->name),
                 FIELD_ADDR("listen", &listen));
}

void route_news_wait(const struct route *route)
{
    log_warn("route waiting", FIELD_TEXT("route", route_spec_of(route)->name),
             FIELD_TEXT("error", route_wait(route)->why.text));
}

void route_news_start(struct control *control, const struct plan_step *step)
{
    if (route_wait(step->route)) {
        route_news_wait(step->route);
        return;
    }
    control_announce_route(control, step->route, step->is_update ? ROUTE_CHANGED : ROUTE_STARTED);
    if (!step->is_update) {
        route_start(step->route);
        log_route(step->route);
    } else if (step->changes_link) {
        route_news_link(step->route);
    }
}
