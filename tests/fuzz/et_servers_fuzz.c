/* The input is a servers.json. What is accepted must be written and read back unchanged. */
#include "fuzz.h"
#include "services/et/servers.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    json_t *value = json_loadb((const char *)data, size, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
    struct bad_entries bad = { 0 };
    struct et_servers servers;
    struct error why;

    if (value && et_servers_from_json(value, &servers, &bad, &why)) {
        json_t *written = et_servers_to_json(&servers);
        struct et_servers again;
        json_t *rewritten;

        if (!written || !et_servers_from_json(written, &again, &bad, &why) ||
            again.count + bad.count != json_array_size(json_object_get(value, "servers")))
            abort();
        rewritten = et_servers_to_json(&again);
        if (!json_equal(written, rewritten))
            abort();
        json_decref(written);
        json_decref(rewritten);
        et_servers_fini(&again);
        et_servers_fini(&servers);
    }
    json_decref(value);
    return 0;
}
