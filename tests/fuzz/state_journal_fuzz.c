/* The snapshot and the journal. Whatever loads can be written, and then loads to the same. */
#include "fuzz.h"
#include "store/fields.h"
#include "store/ledger_files.h"

#include <stdlib.h>
#include <string.h>

enum { NOW_MS = 1000000 };

static void write_and_read(void *arg, const void *item)
{
    const struct sanction_version *version = item;
    char text[SANCTION_VERSION_JSON_MAX];
    struct writer w = writer_of(text, sizeof text);
    struct sanction_version again;
    struct error err;
    json_t *object;

    (void)arg;
    writer_u8(&w, '{');
    sanction_version_write(&w, version);
    writer_u8(&w, '}');
    object = fields_parse(text, w.len, NULL, &err);
    if (!object || !sanction_version_read(object, &again, &err) ||
        sanction_version_order(version, &again) != 0 ||
        again.keep_until_ms != version->keep_until_ms ||
        !cidr_equal(&again.sanction.range, &version->sanction.range) ||
        strcmp(again.sanction.reason, version->sanction.reason) != 0)
        abort();
    json_decref(object);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct sanctions *sanctions = sanctions_new();
    struct store_hooks hooks = { 0 };
    struct ledger ledger;
    struct error err;

    if (!sanctions || !ledger_init(&ledger, sanctions, &hooks))
        abort();
    journal_replay(&ledger_files, &ledger, (const char *)data, &size, size % 2, NOW_MS, &err);
    ledger_each(&ledger, write_and_read, NULL);
    ledger_expire(&ledger, 2 * (int64_t)NOW_MS);
    ledger_each(&ledger, write_and_read, NULL);
    ledger_fini(&ledger);
    sanctions_free(sanctions);
    return 0;
}
