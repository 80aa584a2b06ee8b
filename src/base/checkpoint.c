#include "base/checkpoint.h"

#include "base/array.h"
#include "base/clock.h"
#include "base/file.h"

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* It rises only for a change that an earlier release cannot skip over. */
enum { FORMAT = 1 };
enum { FIELD_DESCRIPTORS = 1000 };

struct passed_descriptor {
    int fd;
    bool taken;
};

static const char magic[] = "midlane state";

void checkpoint_read_boot(char boot[CHECKPOINT_BOOT_MAX + 1])
{
    int fd = open("/proc/sys/kernel/random/boot_id", O_RDONLY | O_CLOEXEC);
    ssize_t len = fd < 0 ? 0 : read(fd, boot, CHECKPOINT_BOOT_MAX);

    boot[MAX(len, 0)] = '\0';
    fd_close(&fd);
}

static bool add_descriptor(struct saved *saved, int fd)
{
    struct checkpoint *checkpoint = CONTAINER_OF(saved, struct checkpoint, saved);

    if (!ARRAY_RESERVE(checkpoint->descriptors, checkpoint->descriptor_room,
                       checkpoint->descriptor_count + 1))
        return saved_fail_no_memory(saved);
    checkpoint->descriptors[checkpoint->descriptor_count++] = (struct passed_descriptor){ fd };
    return true;
}

static int compare_descriptors(const void *a, const void *b)
{
    return ((const struct passed_descriptor *)a)->fd - ((const struct passed_descriptor *)b)->fd;
}

/* Each is given out once, so that nothing is closed twice. */
static bool take_descriptor(struct saved *saved, int fd)
{
    struct checkpoint *checkpoint = CONTAINER_OF(saved, struct checkpoint, saved);
    struct passed_descriptor *found =
        checkpoint->descriptor_count == 0
            ? NULL
            : bsearch(&(struct passed_descriptor){ fd }, checkpoint->descriptors,
                      checkpoint->descriptor_count, sizeof *found, compare_descriptors);

    if (!found || found->taken)
        return false;
    found->taken = true;
    return true;
}

static void keep_checkpoint(struct checkpoint *checkpoint)
{
    struct saved *saved = &checkpoint->saved;
    struct reader mark = reader_of(magic, saved->restoring ? 0 : strlen(magic));
    uint64_t format;

    if (!saved_view(saved, 1, &mark, sizeof magic) || mark.len != strlen(magic) ||
        memcmp(mark.data, magic, mark.len) != 0) {
        saved->failed = saved->failed && !saved->restoring;
        saved_fail(saved, "it is not the saved state of a midlane");
    }
    format = saved_unsigned(saved, 2, FORMAT, UINT64_MAX);
    saved_text(saved, 3, checkpoint->version, sizeof checkpoint->version);
    if (format > FORMAT)
        saved_fail(saved, "midlane %s saved it in a later format than this one reads",
                   checkpoint->version);
    saved_text(saved, 4, checkpoint->boot, sizeof checkpoint->boot);
    SAVED_UNSIGNED(saved, 5, checkpoint->saved_ns);
}

void checkpoint_begin(struct checkpoint *checkpoint)
{
    *checkpoint = (struct checkpoint){ .version = MIDLANE_VERSION, .saved_ns = clock_now_ns() };
    checkpoint_read_boot(checkpoint->boot);
    saved_start_saving(&checkpoint->saved, NULL, 0);
    checkpoint->saved.pass_descriptor = add_descriptor;
    keep_checkpoint(checkpoint);
}

static bool report(const struct checkpoint *checkpoint, struct error *err)
{
    if (!checkpoint->saved.failed)
        return true;
    *err = checkpoint->saved.err;
    return error_prefix(err, checkpoint->saved.restoring ? "cannot restore the saved state: "
                                                         : "cannot save the state: ");
}

/* The descriptors come last, since only now are they known. */
bool checkpoint_end(struct checkpoint *checkpoint, struct error *err)
{
    struct saved *saved = &checkpoint->saved;

    if (checkpoint->descriptor_count > 0)
        qsort(checkpoint->descriptors, checkpoint->descriptor_count,
              sizeof *checkpoint->descriptors, compare_descriptors);
    if (saved_enter(saved, FIELD_DESCRIPTORS, true)) {
        for (size_t i = 0; i < checkpoint->descriptor_count; i++)
            saved_unsigned(saved, 1, (uint64_t)checkpoint->descriptors[i].fd, INT_MAX);
        saved_leave(saved);
    }
    checkpoint->bytes = reader_of(saved->out.data, saved->out.len);
    return report(checkpoint, err);
}

/* Their record ends the whole, so without it something is missing. */
static void read_descriptors(struct checkpoint *checkpoint)
{
    struct saved *saved = &checkpoint->saved;
    int last = STDERR_FILENO;

    if (!saved_enter(saved, FIELD_DESCRIPTORS, true)) {
        saved_fail(saved, "it is cut short");
        return;
    }
    for (uint64_t fd; (fd = saved_unsigned(saved, 1, UINT64_MAX, INT_MAX)) != UINT64_MAX;) {
        if (checkpoint->use == CHECKPOINT_FOR_UPGRADE && (int)fd > last)
            add_descriptor(saved, (int)fd);
        last = MAX(last, (int)fd);
    }
    saved_leave(saved);
}

bool checkpoint_open(struct checkpoint *checkpoint, enum checkpoint_use use, const void *data,
                     size_t len, struct error *err)
{
    *checkpoint = (struct checkpoint){ .use = use, .bytes = reader_of(data, len) };
    saved_start_restoring(&checkpoint->saved, data, len);
    keep_checkpoint(checkpoint);
    read_descriptors(checkpoint);
    return report(checkpoint, err);
}

bool checkpoint_is_of_this_boot(const struct checkpoint *checkpoint)
{
    char boot[CHECKPOINT_BOOT_MAX + 1];

    checkpoint_read_boot(boot);
    return strcmp(boot, checkpoint->boot) == 0 && checkpoint->saved_ns <= clock_now_ns();
}

struct saved *checkpoint_enter(struct checkpoint *checkpoint, enum checkpoint_part part)
{
    if (!checkpoint)
        return NULL;
    if (checkpoint->saved.restoring) {
        saved_start_restoring(&checkpoint->saved, checkpoint->bytes.data, checkpoint->bytes.len);
        checkpoint->saved.pass_descriptor = take_descriptor;
    }
    return saved_enter(&checkpoint->saved, part, true) ? &checkpoint->saved : NULL;
}

bool checkpoint_leave(struct checkpoint *checkpoint, struct error *err)
{
    saved_leave(&checkpoint->saved);
    return report(checkpoint, err);
}

bool checkpoint_is_check(const struct checkpoint *checkpoint)
{
    return checkpoint && checkpoint->use == CHECKPOINT_FOR_CHECK;
}

void checkpoint_pass_descriptors(struct checkpoint *checkpoint, bool pass)
{
    for (size_t i = 0; i < checkpoint->descriptor_count; i++)
        fcntl(checkpoint->descriptors[i].fd, F_SETFD, pass ? 0 : FD_CLOEXEC);
}

void checkpoint_fini(struct checkpoint *checkpoint)
{
    for (size_t i = 0; checkpoint->saved.restoring && i < checkpoint->descriptor_count; i++) {
        if (checkpoint->descriptors[i].taken)
            fcntl(checkpoint->descriptors[i].fd, F_SETFD, FD_CLOEXEC);
        else
            close(checkpoint->descriptors[i].fd);
    }
    free(checkpoint->descriptors);
    free(checkpoint->saved.out.data);
    *checkpoint = (struct checkpoint){ 0 };
}
