/* Tells the log and the watchers what has become of a route. For the control thread. */
#pragma once

#include "control/control.h"

/* Of an applied step. A new route is started once the watchers know of it. */
void route_news_start(struct control *control, const struct plan_step *step);
/* `followed` if another route takes its place. */
void route_news_stop(struct control *control, struct route *route, bool followed);
void route_news_wait(const struct route *route);
/* Logs the link in force, if there is one. */
void route_news_link(struct route *route);
