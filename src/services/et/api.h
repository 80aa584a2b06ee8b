/* The control API's calls. */
#pragma once

#include "http/server.h"
#include "services/et/proof.h"
#include "services/et/registry.h"

struct et_api {
    const char *token;
    struct et_registry registry;
    struct proofs proofs;
};

/* For http_server_new(). */
struct http_settings et_api_settings(struct et_api *api, const struct addr *listen);
