#include "store/journal.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/reader.h"
#include "base/span.h"
#include "base/text.h"
#include "store/fields.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define RETRY_NS (10 * NS_PER_S)
/* Under the second between two calls of journal_tend(), so that none is passed over. */
#define SYNC_EVERY_NS (500 * NS_PER_MS)

/* The journal may grow to this or to the snapshot's size, so folding is constant per change. */
enum { JOURNAL_BYTES_FREE = 256 * 1024 };
/* More items than this make a write so long that a crash might well cut it. */
enum { APPENDED_MAX = SPAN_CIDRS_MAX };

struct journal {
    struct folder *folder;
    const struct journal_format *format;
    void *table;
    int fd; /* -1 while there is no journal that can be added to. */
    size_t len;
    size_t snapshot_len;
    bool unfolded; /* The snapshot alone is not the whole truth. */
    bool unsynced;
    bool behind; /* Nor are the snapshot and the journal together. */
    bool stale;  /* They hold what should be gone from the disk. */
    uint64_t retry_ns;
    uint64_t sync_ns;
};

struct lines {
    const struct journal_format *format;
    struct writer text;
};

static bool check_header(const json_t *object, const char *name, struct error *err)
{
    const char *format = json_string_value(json_object_get(object, "format"));

    if (!format || strcmp(format, name) != 0)
        return error_set(err, "the first line is not {\"format\":\"%s\",\"version\":%d}", name,
                         FORMAT_VERSION);
    return fields_check_version(object, err);
}

static bool is_blank(const struct reader *line)
{
    for (size_t i = 0; i < line->len; i++)
        if (line->data[i] != ' ' && line->data[i] != '\t' && line->data[i] != '\r')
            return false;
    return true;
}

bool journal_replay(const struct journal_format *format, void *table, const char *text, size_t *len,
                    bool may_be_cut, int64_t now_ms, struct error *err)
{
    size_t left = *len;
    const char *start = text_skip_bom(text, &left);
    struct reader r = reader_of(start, left);
    bool has_header = false;

    for (size_t number = 1; reader_left(&r) > 0; number++) {
        json_error_t problem;
        struct reader line;
        json_t *object;
        bool ok;

        if (!reader_until(&r, '\n', &line)) {
            if (may_be_cut && has_header) {
                *len -= reader_left(&r);
                break;
            }
            reader_part(&r, reader_left(&r), &line);
        }
        if (is_blank(&line))
            continue;
        object = fields_parse((const char *)line.data, line.len, &problem, err);
        ok = object && (has_header ? format->apply(table, object, now_ms, err)
                                   : check_header(object, format->name, err));
        json_decref(object);
        if (!ok)
            return error_prefix(err, "%zu:%d: ", number, MAX(problem.column, 1));
        has_header = true;
    }
    return has_header || error_set(err, "1:1: the file is empty");
}

/* *len is 0 if there is no such file. */
static bool load_file(struct journal *journal, const char *name, bool may_be_cut, size_t *len,
                      struct error *err)
{
    struct path path = folder_path(journal->folder, name);
    struct error why;
    size_t whole;
    char *text;
    bool ok;

    if (!folder_read(journal->folder, name, &text, len, err))
        return false;
    whole = *len;
    ok = !text || journal_replay(journal->format, journal->table, text, len, may_be_cut,
                                 clock_unix_ms(), &why);
    free(text);
    if (!ok)
        return error_set(err, "%s:%s (repair the file or move it away)", path.text, why.text);
    if (*len < whole)
        log_warn("unfinished last line skipped", FIELD_TEXT("file", path.text),
                 FIELD_COUNT("bytes", whole - *len));
    return true;
}

static void write_header(struct writer *w, const char *name)
{
    folder_text_reserve(w, JOURNAL_LINE_MAX);
    json_write_begin(w);
    json_write_text(w, "format", name);
    json_write_count(w, "version", FORMAT_VERSION);
    json_write_end(w);
    writer_u8(w, '\n');
}

static void write_line(struct writer *w, const struct journal_format *format, const void *item)
{
    json_write_begin(w);
    format->write(w, item);
    json_write_end(w);
    writer_u8(w, '\n');
}

static void add_line(void *arg, const void *item)
{
    struct lines *lines = arg;

    folder_text_reserve(&lines->text, JOURNAL_LINE_MAX);
    write_line(&lines->text, lines->format, item);
}

/* A crash before the journal is gone does no harm: replaying it arrives at the same state. */
static bool fold(struct journal *journal, struct error *err)
{
    struct lines snapshot = { journal->format };

    write_header(&snapshot.text, journal->format->name);
    journal->format->each(journal->table, add_line, &snapshot);
    if (!folder_write_text(journal->folder, journal->format->snapshot_file, &snapshot.text, err))
        return false;
    journal->snapshot_len = snapshot.text.len;
    fd_close(&journal->fd);
    if (!folder_remove(journal->folder, journal->format->journal_file, err))
        return false;
    journal->unfolded = journal->unsynced = journal->behind = journal->stale = false;
    return true;
}

static void add_lines(struct lines *lines, const void *items, size_t count)
{
    const struct journal_format *format = lines->format;

    for (const char *item = items; count > 0; count--, item += format->item_size)
        if (!format->is_kept_elsewhere || !format->is_kept_elsewhere(item))
            add_line(lines, item);
}

static bool cannot_write(const struct journal *journal, struct error *err)
{
    return error_errno(err, "cannot write \"%s\"",
                       folder_path(journal->folder, journal->format->journal_file).text);
}

/* It stays open, so that a ban can be saved while a flood has every other descriptor. */
static bool open_journal(struct journal *journal, struct error *err)
{
    struct path path = folder_path(journal->folder, journal->format->journal_file);

    journal->fd = open(path.text, O_WRONLY | O_APPEND | O_CLOEXEC);
    return journal->fd >= 0 || cannot_write(journal, err);
}

/* A new journal that begins with these items. A crash leaves all of them or none. */
static bool write_journal(struct journal *journal, const void *items, size_t count,
                          struct error *err)
{
    struct lines lines = { journal->format };

    if (journal->unfolded && !fold(journal, err))
        return false;
    write_header(&lines.text, journal->format->name);
    add_lines(&lines, items, count);
    if (!folder_write_text(journal->folder, journal->format->journal_file, &lines.text, err))
        return false;
    fd_close(&journal->fd);
    journal->len = lines.text.len;
    journal->unfolded = count > 0;
    return true;
}

static bool start_journal(struct journal *journal, struct error *err)
{
    return write_journal(journal, NULL, 0, err) && open_journal(journal, err);
}

struct journal *journal_open(struct folder *folder, const struct journal_format *format,
                             void *table, bool lazy, struct error *err)
{
    struct journal *journal = calloc_or_error(sizeof *journal, err);

    if (!journal)
        return NULL;
    *journal = (struct journal){ .folder = folder, .format = format, .table = table, .fd = -1 };
    if (!load_file(journal, journal->format->snapshot_file, false, &journal->snapshot_len, err) ||
        !load_file(journal, journal->format->journal_file, true, &journal->len, err))
        goto fail;
    journal->unfolded = journal->len > 0;
    format->expire(table, clock_unix_ms());
    if (lazy || start_journal(journal, err))
        return journal;
    /* A full disk may pass, and is no reason to keep the players out. */
    if (errno == ENOSPC || errno == EDQUOT || errno == EFBIG) {
        log_warn("nothing can be stored", FIELD_TEXT("error", err->text));
        return journal;
    }
fail:
    free(journal);
    return NULL;
}

static void keep(struct journal *journal, struct saved *saved)
{
    journal->fd = saved_descriptor(saved, 1, journal->fd);
    SAVED_UP_TO(saved, 2, journal->len, INT32_MAX);
    SAVED_UP_TO(saved, 3, journal->snapshot_len, INT32_MAX);
    SAVED_BOOL(saved, 4, journal->unfolded);
    SAVED_BOOL(saved, 5, journal->unsynced);
    SAVED_BOOL(saved, 6, journal->behind);
    SAVED_BOOL(saved, 7, journal->stale);
    saved_leave(saved);
}

void journal_save(struct journal *journal, struct saved *saved, uint32_t number)
{
    if (journal && saved_enter(saved, number, true))
        keep(journal, saved);
}

struct journal *journal_resume(struct folder *folder, const struct journal_format *format,
                               void *table, struct saved *saved, uint32_t number)
{
    struct journal *journal = malloc(sizeof *journal);

    if (!journal || !saved_enter(saved, number, true)) {
        free(journal);
        return NULL;
    }
    *journal = (struct journal){ .folder = folder, .format = format, .table = table, .fd = -1 };
    keep(journal, saved);
    return journal;
}

void journal_close(struct journal *journal)
{
    struct error err;

    if (!journal)
        return;
    if (journal->unfolded ? !fold(journal, &err)
                          : journal->fd >= 0 && !folder_remove(journal->folder,
                                                               journal->format->journal_file, &err))
        log_warn("cannot tidy the state folder", FIELD_TEXT("error", err.text));
    fd_close(&journal->fd);
    free(journal);
}

static bool append(struct journal *journal, const struct writer *lines, bool sync,
                   struct error *err)
{
    struct stat info;

    /* What is written to a file that someone has removed would be lost. */
    if (journal->fd >= 0 && (fstat(journal->fd, &info) != 0 || info.st_nlink == 0)) {
        fd_close(&journal->fd);
        journal->unfolded = true;
    }
    if (journal->fd < 0 && !start_journal(journal, err))
        return false;
    if (file_write_all(journal->fd, lines->data, lines->len) &&
        (!sync || fdatasync(journal->fd) == 0)) {
        journal->len += lines->len;
        journal->unfolded = true;
        journal->unsynced = !sync;
        return true;
    }
    cannot_write(journal, err);
    if (ftruncate(journal->fd, (off_t)journal->len) != 0) {
        fd_close(&journal->fd);
        journal->unfolded = journal->behind = true;
    }
    return false;
}

bool journal_commit(struct journal *journal, const void *items, size_t count, struct error *err)
{
    struct lines lines = { 0 };
    struct error ignored;
    bool ok;

    if (!journal)
        return true;
    if (count > APPENDED_MAX) {
        if (!write_journal(journal, items, count, err))
            return false;
        /* They are saved either way, and the next change tries again. */
        open_journal(journal, &ignored);
        return true;
    }
    lines.format = journal->format;
    add_lines(&lines, items, count);
    ok = lines.text.full ? error_no_memory(err)
                         : lines.text.len == 0 || append(journal, &lines.text, true, err);
    free(lines.text.data);
    return ok;
}

static void fall_behind(struct journal *journal, const struct error *why)
{
    if (!journal->behind)
        log_warn(journal->format->unsaved_warning, FIELD_TEXT("error", why->text));
    journal->unfolded = journal->behind = true;
}

void journal_note(struct journal *journal, const void *item)
{
    char line[JOURNAL_LINE_MAX];
    struct writer w = writer_of(line, sizeof line);
    struct error err;

    if (!journal || journal->behind)
        return;
    write_line(&w, journal->format, item);
    if (!append(journal, &w, false, &err))
        fall_behind(journal, &err);
}

void journal_scrub(struct journal *journal)
{
    if (journal)
        journal->unfolded = journal->stale = true;
}

static void sync_notes(struct journal *journal)
{
    struct error err;

    if (journal->fd >= 0 && fdatasync(journal->fd) != 0) {
        cannot_write(journal, &err);
        fall_behind(journal, &err);
    }
    journal->unsynced = false;
}

void journal_tend(struct journal *journal, uint64_t now_ns)
{
    struct error err;
    bool is_long;

    if (!journal)
        return;
    if (journal->unsynced && now_ns >= journal->sync_ns) {
        journal->sync_ns = now_ns + SYNC_EVERY_NS;
        sync_notes(journal);
    }
    is_long = journal->fd >= 0 && journal->len > MAX(journal->snapshot_len, JOURNAL_BYTES_FREE);
    if ((is_long || journal->behind || journal->stale) && now_ns >= journal->retry_ns &&
        !start_journal(journal, &err)) {
        journal->retry_ns = now_ns + RETRY_NS;
        log_debug("cannot fold the journal", FIELD_TEXT("error", err.text));
    }
}
