/* A server behind a route. */
#pragma once

#include "engine/pool.h"
#include "model/info.h"

struct backend {
    struct addr addr; /* What its name now resolves to. */
    struct pool pool; /* Where its sessions get their source addresses. */
    enum health health;
};
