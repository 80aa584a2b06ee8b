/* A server behind a route. */
#pragma once

#include "base/timers.h"
#include "engine/pool.h"
#include "games/common/probe.h"
#include "model/info.h"

struct backend {
    struct addr addr; /* What its name now resolves to. */
    struct pool pool; /* Where its sessions get their source addresses. */
    /* These are written by engine/probing.c alone. */
    enum health health;
    struct probe probe;
    struct timer probe_timer;
};
