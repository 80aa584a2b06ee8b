#include "store/folder.h"

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum { FILE_BYTES_MAX = 1 << 30, PATH_ROOM = PATH_MAX - 2 * FILE_NAME_MAX, OLD_COPIES_MAX = 100 };

struct folder {
    int lock; /* The folder itself, or -1 until it is ours. */
    /* Another instance has had it, so what was read from it may be out of date. */
    bool shut_out;
    bool on_loan;
    char path[];
};

static bool refuse_as_taken(const struct folder *folder, struct error *err)
{
    return error_set(err,
                     "the state folder \"%s\" is in use by another midlane (give each its own "
                     "--state-dir)",
                     folder->path);
}

static bool take_lock(struct folder *folder, struct error *err)
{
    folder->lock = open(folder->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder->lock < 0)
        return error_errno(err, "cannot open the state folder \"%s\"", folder->path);
    /* Any other failure is a file system without locks, which is no reason to lose a ban. */
    if (flock(folder->lock, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK)
        return true;
    fd_close(&folder->lock);
    folder->shut_out = true;
    return refuse_as_taken(folder, err);
}

/* Also makes it again if someone has removed it. */
static bool own_folder(struct folder *folder, struct error *err)
{
    struct stat info;

    if (folder->shut_out)
        return refuse_as_taken(folder, err);
    if (folder->lock >= 0 && fstat(folder->lock, &info) == 0 && info.st_nlink > 0)
        return true;
    fd_close(&folder->lock);
    if (!file_make_folders(folder->path))
        return error_errno(err, "cannot make the state folder \"%s\"", folder->path);
    return take_lock(folder, err);
}

static struct folder *new_folder(const char *path, struct error *err)
{
    size_t len = strlen(path);
    struct folder *folder;

    if (len == 0 || len > PATH_ROOM) {
        error_set(err, "\"%.100s\" cannot be a state folder (use a path of 1 to %d bytes)", path,
                  PATH_ROOM);
        return NULL;
    }
    folder = calloc_or_error(sizeof *folder + len + 1, err);
    if (!folder)
        return NULL;
    folder->lock = -1;
    memcpy(folder->path, path, len + 1);
    return folder;
}

struct folder *folder_open(const char *path, bool lazy, struct error *err)
{
    struct folder *folder = new_folder(path, err);
    struct error why;

    if (!folder)
        return NULL;
    if (lazy && access(path, F_OK) == 0 && !take_lock(folder, &why))
        log_warn("nothing can be stored", FIELD_TEXT("error", why.text));
    if (lazy || own_folder(folder, err))
        return folder;
    folder_close(folder);
    return NULL;
}

bool folder_is_owned(const struct folder *folder)
{
    return folder && folder->lock >= 0;
}

void folder_save(const struct folder *folder, struct saved *saved)
{
    struct stat info = { 0 };

    fstat(folder->lock, &info);
    saved_unsigned(saved, 1, info.st_dev, UINT64_MAX);
    saved_unsigned(saved, 2, info.st_ino, UINT64_MAX);
    saved_descriptor(saved, 3, folder->lock);
}

struct folder *folder_inherit(const char *path, bool on_loan, struct saved *saved)
{
    struct folder *folder;
    struct error ignored;
    struct stat info;

    if (stat(path, &info) != 0 || saved_unsigned(saved, 1, 0, UINT64_MAX) != info.st_dev ||
        saved_unsigned(saved, 2, 0, UINT64_MAX) != info.st_ino ||
        !(folder = new_folder(path, &ignored)))
        return NULL;
    folder->on_loan = on_loan;
    folder->lock = saved_descriptor(saved, 3, -1);
    if (folder->lock >= 0 || on_loan)
        return folder;
    folder_close(folder);
    return NULL;
}

void folder_close(struct folder *folder)
{
    if (!folder)
        return;
    fd_close(&folder->lock);
    free(folder);
}

bool folder_check_writable(const struct folder *folder, struct error *err)
{
    struct path copy;
    char *nearest = copy.text;
    struct path inside;

    if (!folder)
        return true;
    if (folder->shut_out)
        return refuse_as_taken(folder, err);
    text_copy(copy.text, sizeof copy.text, folder->path);
    while (strcmp(nearest, ".") != 0 && access(nearest, F_OK) != 0 && errno == ENOENT)
        nearest = dirname(nearest);
    snprintf(inside.text, sizeof inside.text, "%.*s/.", PATH_ROOM, nearest);
    return access(inside.text, W_OK | X_OK) == 0 ||
           error_errno(err, "cannot write to the state folder \"%s\"", folder->path);
}

struct path folder_path(const struct folder *folder, const char *name)
{
    struct path path;

    snprintf(path.text, sizeof path.text, "%s/%s", folder->path, name);
    return path;
}

static bool is_missing(const struct folder *folder, const char *name)
{
    return !folder || (access(folder_path(folder, name).text, F_OK) != 0 &&
                       (errno == ENOENT || errno == ENOTDIR));
}

bool folder_read(const struct folder *folder, const char *name, char **text, size_t *len,
                 struct error *err)
{
    *text = NULL;
    *len = 0;
    if (is_missing(folder, name))
        return true;
    *text = file_read(folder_path(folder, name).text, FILE_BYTES_MAX, len, err);
    return *text != NULL;
}

bool folder_write(struct folder *folder, const char *name, const void *data, size_t len,
                  struct error *err)
{
    return !folder || folder->on_loan ||
           (own_folder(folder, err) &&
            file_replace(folder_path(folder, name).text, data, len, err));
}

void folder_text_reserve(struct writer *text, size_t more)
{
    size_t size = 2 * text->size + more;
    uint8_t *larger;

    if (text->full || writer_left(text) >= more)
        return;
    larger = realloc(text->data, size);
    if (larger)
        *text = (struct writer){ larger, size, text->len };
    text->full = !larger;
}

bool folder_write_text(struct folder *folder, const char *name, struct writer *text,
                       struct error *err)
{
    bool ok =
        text->full ? error_no_memory(err) : folder_write(folder, name, text->data, text->len, err);

    free(text->data);
    return ok;
}

bool folder_remove(struct folder *folder, const char *name, struct error *err)
{
    return is_missing(folder, name) || folder->on_loan ||
           (own_folder(folder, err) && file_remove(folder_path(folder, name).text, err));
}

/* An earlier NAME.old stays too: the next is NAME.old.2. */
static bool name_old_copy(const struct path *path, struct path *old, struct error *err)
{
    snprintf(old->text, sizeof old->text, "%.*s.old", PATH_ROOM + FILE_NAME_MAX + 1, path->text);
    for (int copy = 2; access(old->text, F_OK) == 0; copy++) {
        if (copy > OLD_COPIES_MAX)
            return error_set(err, "cannot set \"%s\" aside (remove its .old copies)", path->text);
        snprintf(old->text, sizeof old->text, "%.*s.old.%d", PATH_ROOM + FILE_NAME_MAX + 1,
                 path->text, copy);
    }
    return true;
}

static bool set_aside(struct folder *folder, const char *name, const struct error *why,
                      struct error *err)
{
    struct path path = folder_path(folder, name);
    struct path old;

    if (folder->on_loan)
        return true;
    if (!own_folder(folder, err) || !name_old_copy(&path, &old, err))
        return false;
    if (rename(path.text, old.text) != 0 || fsync(folder->lock) != 0)
        return error_errno(err, "cannot rename \"%s\" to \"%s\"", path.text, old.text);
    log_warn("state file of an unknown shape set aside", FIELD_TEXT("file", path.text),
             FIELD_TEXT("as", old.text), FIELD_TEXT("why", why->text));
    return true;
}

bool folder_read_json(struct folder *folder, const char *name, json_check *check, json_t **out,
                      struct error *err)
{
    json_error_t problem;
    struct error why;
    const char *start;
    size_t len;
    char *text;

    *out = NULL;
    if (!folder_read(folder, name, &text, &len, err))
        return false;
    if (!text)
        return true;
    start = text_skip_bom(text, &len);
    *out = json_loadb(start, len, JSON_DECODE_ANY | JSON_ALLOW_NUL, &problem);
    free(text);
    if (!*out)
        return error_set(err, "%s:%d:%d: not JSON: %s (repair the file or move it away)",
                         folder_path(folder, name).text, problem.line, MAX(problem.column, 1),
                         problem.text);
    if (check(*out, &why))
        return true;
    json_decref(*out);
    *out = NULL;
    return set_aside(folder, name, &why, err);
}

bool folder_write_json(struct folder *folder, const char *name, const json_t *value,
                       struct error *err)
{
    char *text = json_dumps(value, JSON_INDENT(2));
    size_t len = strlen(text);
    bool ok;

    text[len++] = '\n';
    ok = folder_write(folder, name, text, len, err);
    free(text);
    return ok;
}

void bad_entries_add(struct bad_entries *bad, const struct error *why)
{
    if (bad->count < BAD_ENTRIES_NAMED)
        bad->why[bad->count] = *why;
    bad->count++;
}

bool folder_keep_original(struct folder *folder, const char *name, const struct bad_entries *bad,
                          struct error *err)
{
    struct path path = folder_path(folder, name);
    struct path old;
    char *text = NULL;
    size_t len;
    bool ok;

    if (folder->on_loan)
        return true;
    for (size_t i = 0; i < MIN(bad->count, BAD_ENTRIES_NAMED); i++)
        log_warn("bad entry skipped", FIELD_TEXT("file", path.text),
                 FIELD_TEXT("why", bad->why[i].text));
    ok = own_folder(folder, err) && name_old_copy(&path, &old, err) &&
         (text = file_read(path.text, FILE_BYTES_MAX, &len, err)) &&
         file_replace(old.text, text, len, err);
    free(text);
    if (!ok)
        return error_prefix(
            err, "\"%s\" has bad entries (repair them), and no copy can be kept: ", path.text);
    log_warn("state file with bad entries copied", FIELD_TEXT("file", path.text),
             FIELD_TEXT("as", old.text), FIELD_COUNT("skipped", bad->count));
    return true;
}
