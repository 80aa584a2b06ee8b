#include "control/resume_folder.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/loop.h"
#include "control/core.h"
#include "control/resume_sanctions.h"
#include "engine/leftovers.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* The file grows by this many slots at a time. */
enum { STEP_SLOTS = 512 };
enum { WHOLE_FILE_MAX = INT32_MAX };
/* A session that kills midlane a moment after it is taken up must not do so for ever. */
enum { UNSTEADY_STARTS_MAX = 2 };
#define STEADY_AFTER_NS (10 * NS_PER_S)
#define MAPPED_BYTES ((size_t)RESUME_SLOTS_MAX * RESUME_SLOT_BYTES)

/* The folder may be another service's, so the names say whose the files are. */
static const char sessions_name[] = "midlane.sessions";
static const char temporary_name[] = "midlane.new";
static const char *const file_names[RESUME_FILES] = {
    [RESUME_STATE] = "midlane.state",
    [RESUME_SANCTIONS] = "midlane.sanctions",
};
static const char magic[sizeof((struct resume_header *)NULL)->magic] = "midlane resume 1";

struct resume_folder {
    char *path;
    int fd;
    struct resume resume;
    enum resume_outcome verdict; /* On all that was found here. */
    struct control *control;
    struct event *tick;
    struct resume_sanctions sanctions;
    uint64_t attached_ns;
    bool is_settled;
    bool is_full; /* As last logged. */
};

static struct path path_of(const struct resume_folder *folder, const char *name)
{
    struct path path;

    snprintf(path.text, sizeof path.text, "%s/%s", folder->path, name);
    return path;
}

static bool is_ours(const struct stat *info)
{
    return S_ISREG(info->st_mode) && info->st_uid == geteuid() && info->st_nlink == 1;
}

static void remove_file(const struct resume_folder *folder, const char *name)
{
    struct error err;

    if (unlink(path_of(folder, name).text) == 0 || errno == ENOENT)
        return;
    error_errno(&err, "cannot remove \"%s\"", path_of(folder, name).text);
    log_warn("a file stays in the resume folder", FIELD_TEXT("error", err.text));
}

void resume_folder_remove(struct resume_folder *folder, enum resume_file file)
{
    if (folder)
        remove_file(folder, file_names[file]);
}

static void remove_whole_files(struct resume_folder *folder)
{
    for (enum resume_file file = 0; file < RESUME_FILES; file++)
        resume_folder_remove(folder, file);
    remove_file(folder, temporary_name);
}

bool resume_folder_read(struct resume_folder *folder, enum resume_file file, char **bytes,
                        size_t *len, struct error *err)
{
    uint8_t checksum[RESUME_CHECKSUM_BYTES];
    struct path path;
    struct stat info;

    *bytes = NULL;
    if (!folder)
        return true;
    path = path_of(folder, file_names[file]);
    if (lstat(path.text, &info) != 0)
        return errno == ENOENT || error_errno(err, "cannot read \"%s\"", path.text);
    if (!is_ours(&info))
        return error_set(err, "\"%s\" is not a plain file of this user's", path.text);
    if (!(*bytes = file_read(path.text, WHOLE_FILE_MAX, len, err)))
        return false;
    if (*len >= sizeof checksum) {
        *len -= sizeof checksum;
        resume_checksum(*bytes, *len, checksum);
        if (memcmp(*bytes + *len, checksum, sizeof checksum) == 0)
            return true;
    }
    free(*bytes);
    *bytes = NULL;
    return error_set(err, "\"%s\" is damaged", path.text);
}

bool resume_folder_write(struct resume_folder *folder, enum resume_file file, const void *bytes,
                         size_t len, struct error *err)
{
    struct path temporary = path_of(folder, temporary_name);
    struct path path = path_of(folder, file_names[file]);
    uint8_t checksum[RESUME_CHECKSUM_BYTES];
    bool ok;
    int fd;

    resume_checksum(bytes, len, checksum);
    unlink(temporary.text);
    fd = open(temporary.text, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    ok =
        (fd >= 0 && file_write_all(fd, bytes, len) &&
         file_write_all(fd, checksum, sizeof checksum) && rename(temporary.text, path.text) == 0) ||
        error_errno(err, "cannot write \"%s\"", path.text);
    fd_close(&fd);
    if (!ok)
        unlink(temporary.text);
    return ok;
}

/* The lock is on the file, so that the folder may be the state folder too. */
static bool lock_file(struct resume_folder *folder, struct stat *info, struct error *err)
{
    struct path path = path_of(folder, sessions_name);

    /* The last holder may remove the file between the open and the lock. */
    do {
        fd_close(&folder->fd);
        folder->fd = open(path.text, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
        if (folder->fd < 0)
            return error_errno(err, "cannot open \"%s\"", path.text);
        if (flock(folder->fd, LOCK_EX | LOCK_NB) != 0)
            return errno == EWOULDBLOCK
                       ? error_set(err,
                                   "the resume folder \"%s\" is in use by another midlane (give "
                                   "each its own --resume-dir)",
                                   folder->path)
                       : error_errno(err, "cannot lock \"%s\"", path.text);
        if (fstat(folder->fd, info) != 0)
            return error_errno(err, "cannot open \"%s\"", path.text);
    } while (info->st_nlink == 0);
    if (!is_ours(info))
        return error_set(err, "\"%s\" is not a plain file of this user's (remove it)", path.text);
    return fchmod(folder->fd, 0600) == 0 || error_errno(err, "cannot protect \"%s\"", path.text);
}

/* Without its space, a write to the mapping would raise SIGBUS on a full disk. */
static bool grow(struct resume_folder *folder, size_t slots, struct error *err)
{
    struct resume_table *table = &folder->resume.table;
    size_t from = table->count / STEP_SLOTS * STEP_SLOTS * RESUME_SLOT_BYTES;
    size_t len = slots * RESUME_SLOT_BYTES - from;

    errno = posix_fallocate(folder->fd, (off_t)from, (off_t)len);
    if (errno)
        return error_errno(err, "cannot reserve space for \"%s\"",
                           path_of(folder, sessions_name).text);
#ifdef MADV_POPULATE_WRITE
    /* Spares the workers a fault on each page, since Linux 5.14. */
    madvise((char *)table->header + from, len, MADV_POPULATE_WRITE);
#endif
    resume_table_grow(table, slots);
    return true;
}

static enum resume_outcome judge(const struct resume_header *header, const char *boot)
{
    if (memcmp(header->magic, magic, sizeof magic) != 0)
        return RESUME_DAMAGED;
    if (memcmp(header->boot, boot, sizeof header->boot) != 0)
        return RESUME_OTHER_BOOT;
    return header->resuming || header->unsteady_starts >= UNSTEADY_STARTS_MAX ? RESUME_CRASHED
                                                                              : RESUME_DONE;
}

static bool map_file(struct resume_folder *folder, size_t size, struct error *err)
{
    size_t step_bytes = (size_t)STEP_SLOTS * RESUME_SLOT_BYTES;
    size_t steps = howmany(MIN(MAX(size, (size_t)1), MAPPED_BYTES), step_bytes);
    struct resume_header *header =
        mmap(NULL, MAPPED_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, folder->fd, 0);
    char boot[RESUME_BOOT_BYTES] = "";

    if (header == MAP_FAILED)
        return error_errno(err, "cannot map \"%s\"", path_of(folder, sessions_name).text);
    resume_table_init(&folder->resume.table, header);
    if (!grow(folder, steps * STEP_SLOTS, err))
        return false;
    checkpoint_read_boot(boot);
    folder->verdict = size ? judge(header, boot) : RESUME_DONE;
    if (folder->verdict == RESUME_DAMAGED || size % step_bytes)
        log_warn("the resume file is damaged",
                 FIELD_TEXT("file", path_of(folder, sessions_name).text));
    if (folder->verdict == RESUME_CRASHED)
        log_error("the last start crashed as it resumed, or soon after: this one does not try",
                  FIELD_TEXT("folder", folder->path));
    if (folder->verdict != RESUME_DONE)
        remove_whole_files(folder);
    /* Until leftovers_read() has emptied it, a file that cannot be used must not look sound. */
    header->resuming = folder->verdict != RESUME_DONE;
    memcpy(header->boot, boot, sizeof boot);
    memcpy(header->magic, magic, sizeof magic);
    return true;
}

static void release(struct resume_folder *folder)
{
    if (!folder)
        return;
    if (folder->resume.table.header) {
        munmap(folder->resume.table.header, MAPPED_BYTES);
        resume_table_fini(&folder->resume.table);
    }
    leftovers_free(&folder->resume);
    fd_close(&folder->fd);
    free(folder->path);
    free(folder);
}

static struct resume_folder *take(const char *path, size_t len, bool makes, struct error *err)
{
    struct resume_folder *folder = calloc_or_error(sizeof *folder, err);
    struct stat info = { 0 };

    if (!folder)
        return NULL;
    folder->fd = -1;
    if (!(folder->path = strndup(path, len)))
        error_no_memory(err);
    else if (len > PATH_MAX - 2 * FILE_NAME_MAX)
        error_set(err, "the path of the resume folder \"%.100s\" is too long", path);
    else if (makes && !file_make_folders(folder->path))
        error_errno(err, "cannot make the resume folder \"%s\"", folder->path);
    else if (lock_file(folder, &info, err) && map_file(folder, (size_t)info.st_size, err))
        return folder;
    release(folder);
    return NULL;
}

bool resume_folder_open(const struct config *config, bool is_upgrade, struct resume_folder **out,
                        struct error *err)
{
    const char *inherited = getenv("RUNTIME_DIRECTORY");
    bool is_named = config_given(config, "resume_dir");

    *out = NULL;
    if (config->resume_dir)
        *out = take(config->resume_dir, strlen(config->resume_dir), true, err);
    else if (!is_named && inherited && *inherited && (IN_SERVERS & 1U << config->mode))
        /* systemd lists several with colons. */
        *out = take(inherited, strcspn(inherited, ":"), false, err);
    else
        return true;
    if (!*out && is_named && !is_upgrade)
        return false;
    if (!*out)
        log_warn("no resume folder: players will not outlast a restart or a crash",
                 FIELD_TEXT("error", err->text));
    return true;
}

/* Half stays free, for those who come before the next tick. */
static void keep_room(struct resume_folder *folder)
{
    struct resume_table *table = &folder->resume.table;
    size_t wanted = 2 * (table->count - table->free_count + folder->resume.unrecorded);
    struct error err = { "it holds no more" };
    bool was_full = folder->is_full;

    while (table->count < MIN(wanted, (size_t)RESUME_SLOTS_MAX) &&
           grow(folder, table->count + STEP_SLOTS, &err))
        continue;
    folder->is_full = table->free_count < folder->resume.unrecorded;
    if (folder->is_full && !was_full)
        log_warn("the resume file is full: some players would not outlast a crash",
                 FIELD_COUNT("sessions", folder->resume.unrecorded), FIELD_TEXT("error", err.text));
}

static uint64_t timeout_if_waiting(void *relay, const char *name)
{
    const struct route *route = relay_find_route(relay, name);

    return route && route_wait(route) ? route_spec_of(route)->timeout_ns : 0;
}

static void on_tick(LOOP_ARG)
{
    struct resume_folder *folder = arg;

    if (folder->is_settled)
        leftovers_sweep(&folder->resume, timeout_if_waiting, control_relay(folder->control),
                        clock_now_ns());
    if (clock_now_ns() - folder->attached_ns >= STEADY_AFTER_NS)
        resume_folder_mark_steady(folder);
    keep_room(folder);
}

void resume_folder_mark_steady(struct resume_folder *folder)
{
    if (folder)
        folder->resume.table.header->unsteady_starts = 0;
}

void resume_folder_mark_resuming(struct resume_folder *folder, bool resuming)
{
    if (folder)
        folder->resume.table.header->resuming += resuming ? 1 : UINT64_MAX;
}

bool resume_folder_attach(struct resume_folder *folder, struct control *control,
                          const struct checkpoint *checkpoint, struct error *err)
{
    bool ok;

    if (!folder)
        return true;
    folder->control = control;
    folder->attached_ns = clock_now_ns();
    folder->resume.is_restart = checkpoint && checkpoint->use == CHECKPOINT_FOR_RESTART;
    control->resume_folder = folder;
    folder->tick = event_new(control_base(control), -1, EV_PERSIST, on_tick, folder);
    event_add(folder->tick, &(struct timeval){ .tv_sec = 1 });
    resume_folder_mark_resuming(folder, true);
    resume_sanctions_start(&folder->sanctions, folder, control, !checkpoint);
    ok = leftovers_read(&folder->resume, relay_engine(control_relay(control)), folder->verdict,
                        clock_now_ns());
    resume_folder_mark_resuming(folder, false);
    if (!ok)
        return error_no_memory(err);
    if (!checkpoint && leftovers_have_sessions(&folder->resume))
        folder->resume.table.header->unsteady_starts++;
    else
        resume_folder_mark_steady(folder);
    if (folder->verdict != RESUME_DONE)
        resume_folder_mark_resuming(folder, false);
    keep_room(folder);
    return true;
}

void resume_folder_settle(struct resume_folder *folder)
{
    if (!folder)
        return;
    folder->is_settled = true;
    on_tick(-1, 0, folder);
}

void resume_folder_detach(struct resume_folder *folder)
{
    if (!folder)
        return;
    resume_folder_mark_steady(folder);
    resume_sanctions_stop(&folder->sanctions);
    loop_drop(&folder->tick);
}

void resume_folder_close(struct resume_folder *folder)
{
    if (folder && folder->is_settled) {
        remove_whole_files(folder);
        remove_file(folder, sessions_name);
    }
    release(folder);
}

void resume_folder_count(const struct control *control, struct resume_counts *out)
{
    const struct resume_folder *folder = control->resume_folder;

    *out = (struct resume_counts){ 0 };
    if (!folder)
        return;
    out->recorded = folder->resume.recorded;
    out->unrecorded = folder->resume.unrecorded;
    memcpy(out->outcomes, folder->resume.outcomes, sizeof out->outcomes);
}

void resume_folder_keep(struct resume_folder *folder, uint32_t number, struct saved *saved)
{
    if (!folder || (saved->restoring && folder->resume.is_restart))
        return;
    for (enum resume_outcome outcome = 0; outcome < RESUME_OUTCOMES; outcome++) {
        uint64_t *count = &folder->resume.outcomes[outcome];

        /* resume_folder_attach() may have counted some already. */
        if (saved->restoring)
            *count += saved_unsigned(saved, number, 0, INT64_MAX);
        else
            saved_unsigned(saved, number, *count, INT64_MAX);
    }
}
