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

struct screen_maps *forwarder_screen_maps(struct forwarder *forwarder)
{
    return NULL;
}

bool screen_maps_put_door(struct screen_maps *maps, const struct flow_key *door, __u32 screen)
{
    return false;
}

void screen_maps_remove_door(struct screen_maps *maps, const struct flow_key *door)
{
}

bool screen_maps_put_ban(struct screen_maps *maps, const struct ban_key *key, __u64 until_ms)
{
    return false;
}

void screen_maps_remove_ban(struct screen_maps *maps, const struct ban_key *key)
{
}

bool kernel_list_open(struct kernel_list *list, size_t count)
{
    return false;
}

bool screen_maps_put_list(struct screen_maps *maps, __u32 place, struct kernel_list *list)
{
    return false;
}

void screen_maps_remove_list(struct screen_maps *maps, __u32 place)
{
}
