#include "store/ledger_files.h"

_Static_assert((size_t)SANCTION_VERSION_JSON_MAX <= JOURNAL_LINE_MAX, "any version fits a line");

static bool is_exported(const void *version)
{
    return ((const struct sanction_version *)version)->exported;
}

static bool apply(void *ledger, const json_t *line, int64_t now_ms, struct error *err)
{
    struct sanction_version version;

    return sanction_version_read(line, &version, err) && ledger_load(ledger, &version, now_ms, err);
}

static void expire(void *ledger, int64_t now_ms)
{
    ledger_expire(ledger, now_ms);
}

static void each(void *ledger, journal_visit *visit, void *arg)
{
    ledger_each(ledger, visit, arg);
}

static void write_version(struct writer *w, const void *version)
{
    sanction_version_write(w, version);
}

const struct journal_format ledger_files = {
    .name = "midlane sanctions",
    .snapshot_file = "sanctions.jsonl",
    .journal_file = "sanctions.journal",
    .unsaved_warning = "cannot save shared sanctions; trying again",
    .item_size = sizeof(struct sanction_version),
    .is_kept_elsewhere = is_exported,
    .apply = apply,
    .expire = expire,
    .each = each,
    .write = write_version,
};
