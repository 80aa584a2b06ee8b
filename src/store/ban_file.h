/* A route's bans as a JSON file: read into the store, and exported from it with each change. */
#pragma once

#include "store/folder.h"
#include "store/ledger.h"

/* Each change rewrites the file, and one server's admin must not fill the table for the rest. */
enum { BAN_FILE_MAX = 20000 };

struct ban_file {
    struct list node;
    char route[ROUTE_NAME_MAX + 1];
    char name[FILE_NAME_MAX + 1];
};

/* Whether this sanction, in the table or about to be, belongs in the file. */
bool ban_file_takes(const struct ban_file *file, const struct ledger *ledger,
                    const struct sanction *sanction);
/* One element of the array. */
json_t *ban_to_json(const struct sanction *ban);
/* An array is one of bans if it is empty or any entry is a ban. */
json_check ban_file_check;
/* Applies a checked array's bans, and adds its other entries to `bad`. Failure may leave some. */
bool ban_file_load(const struct ban_file *file, struct ledger *ledger, json_t *bans, int64_t now_ms,
                   struct bad_entries *bad, struct error *err);
/* Saves the bans as they will be once those of the changes that are this file's are applied. */
bool ban_file_save(const struct ban_file *file, const struct ledger *ledger, struct folder *folder,
                   const struct sanction_version changes[], size_t change_count, struct error *err);
/* Lifts the file's bans, and leaves the file. */
void ban_file_unload(const struct ban_file *file, struct ledger *ledger);
