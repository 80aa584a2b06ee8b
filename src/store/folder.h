/*
 * The state folder, which one running instance has to itself. These block, so they are for the
 * control thread. With NULL for a folder there is nothing to read, and writes succeed unwritten.
 */
#pragma once

#include "base/error.h"
#include "base/saved.h"

#include <jansson.h>
#include <limits.h>

enum { FILE_NAME_MAX = 63, BAD_ENTRIES_NAMED = 16 };

struct folder;

struct path {
    char text[PATH_MAX];
};

/* Makes the folder and locks it. With `lazy`, failing to matters only at the first write. */
struct folder *folder_open(const char *path, bool lazy, struct error *err);
/* False if it is NULL, or has never been made or locked. */
bool folder_is_owned(const struct folder *folder);
/* Saves an owned folder's lock, for folder_inherit(). */
void folder_save(const struct folder *folder, struct saved *saved);
/*
 * The folder at `path`, if that is the saved one and its lock is still held; otherwise NULL. With
 * `on_loan` the lock stays with the midlane that has it, and writes succeed unwritten.
 */
struct folder *folder_inherit(const char *path, bool on_loan, struct saved *saved);
void folder_close(struct folder *folder);
/* Whether a first write could make the folder and a file in it. Makes neither. */
bool folder_check_writable(const struct folder *folder, struct error *err);
struct path folder_path(const struct folder *folder, const char *name);

/* *text is for the caller to free, and NULL if there is no such file. */
bool folder_read(const struct folder *folder, const char *name, char **text, size_t *len,
                 struct error *err);
/* These are atomic, and return once the disk has the change. */
bool folder_write(struct folder *folder, const char *name, const void *data, size_t len,
                  struct error *err);
bool folder_remove(struct folder *folder, const char *name, struct error *err);

/* For a writer that starts zeroed and owns its data. Without memory it is left full. */
void folder_text_reserve(struct writer *text, size_t more);
/* Frees the data, whether or not it could be written. */
bool folder_write_text(struct folder *folder, const char *name, struct writer *text,
                       struct error *err);

/* Whether a value has the shape that this release knows, and if not, why. */
typedef bool json_check(json_t *value, struct error *why);

/*
 * *out is a new reference, or NULL if there is no such file. JSON that fails the check is renamed
 * to NAME.old with a warning, and then there is none. What is not JSON is an error with its
 * position, and stays as it is.
 */
bool folder_read_json(struct folder *folder, const char *name, json_check *check, json_t **out,
                      struct error *err);
bool folder_write_json(struct folder *folder, const char *name, const json_t *value,
                       struct error *err);

/* The entries of a list that could not be read, and why the first few could not. */
struct bad_entries {
    size_t count;
    struct error why[BAD_ENTRIES_NAMED];
};

void bad_entries_add(struct bad_entries *bad, const struct error *why);
/* Warns of each, and keeps the file as NAME.old too, so that NAME can be written without them. */
bool folder_keep_original(struct folder *folder, const char *name, const struct bad_entries *bad,
                          struct error *err);
