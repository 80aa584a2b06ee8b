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
    struct ledger ledger;
    struct error err;

    if (!sanctions || !ledger_init(&ledger, sanctions, &hooks) ||
        !ban_file_load(&file, &ledger, bans, 1000000, &bad, &err) ||
        (bad.count && bad.count == json_array_size(bans)))
        abort();
    for (const struct sanction *ban = NULL; (ban = sanctions_next(sanctions, ban));)
        json_array_append_new(again, ban_to_json(ban));
    ban_file_unload(&file, &ledger);
    bad.count = 0;
    if (sanctions_next(sanctions, NULL) ||
        !ban_file_load(&file, &ledger, again, 1000000, &bad, &err) || bad.count)
        abort();
    json_decref(again);
    ledger_fini(&ledger);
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
