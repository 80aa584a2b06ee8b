/* The control API's calls. */
#pragma once

#include "control/et/proof.h"
#include "control/et/registry.h"
#include "control/http.h"

struct et_api {
    const char *token;
    struct et_registry registry;
    struct proofs proofs;
};

/* For http_server_new(). */
struct http_settings et_api_settings(struct et_api *api, const struct addr *listen);
