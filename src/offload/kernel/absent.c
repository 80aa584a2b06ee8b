/* The forwarder of a build without libbpf. There never is one, so only the first two are called. */
#include "offload/kernel/forwarder.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

struct forwarder *forwarder_new(struct error *err)
{
    error_set(err, "this midlane was built without it (install libbpf-dev and clang, then build "
                   "again)");
    return NULL;
}

void forwarder_free(struct forwarder *forwarder)
{
}

volatile struct flow_meter *forwarder_meters(const struct forwarder *forwarder)
{
    return NULL;
}

bool forwarder_put(struct forwarder *forwarder, const struct flow_key *key,
                   const struct flow_rewrite *rewrite)
{
    return false;
}

void forwarder_remove(struct forwarder *forwarder, const struct flow_key *key)
{
}

unsigned forwarder_serve(struct forwarder *forwarder, unsigned interface)
{
    return 0;
}

void forwarder_review(struct forwarder *forwarder)
{
}
