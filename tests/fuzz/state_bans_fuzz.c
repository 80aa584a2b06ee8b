/* A route's ban file. One that passes the check loads, and its bans all load again. */
#include "fuzz.h"
#include "store/ban_file.h"

#include <stdlib.h>

static void load(json_t *bans)
{
    const struct ban_file file = { .route = "et", .name = "bans.json" };
    struct sanctions *sanctions = sanctions_new();
    struct store_hooks hooks = { 0 };
    json_t *again = json_array();
    struct bad_entries bad = { 0 };
    struct sanction_history history;
    struct error err;

    if (!sanctions || !sanction_history_init(&history, sanctions, &hooks) ||
        !ban_file_load(&file, &history, bans, 1000000, &bad, &err) ||
        (bad.count && bad.count == json_array_size(bans)))
        abort();
    for (const struct sanction *ban = NULL; (ban = sanctions_next(sanctions, ban));)
        json_array_append_new(again, ban_to_json(ban));
    ban_file_unload(&file, &history);
    bad.count = 0;
    if (sanctions_next(sanctions, NULL) ||
        !ban_file_load(&file, &history, again, 1000000, &bad, &err) || bad.count)
        abort();
    json_decref(again);
    sanction_history_fini(&history);
    sanctions_free(sanctions);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    json_t *value = json_loadb((const char *)data, size, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
    struct error why;

    if (value && ban_file_check(value, &why))
        load(value);
    json_decref(value);
    return 0;
}
