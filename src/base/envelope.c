#include "base/envelope.h"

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

void envelope_read_boot(char boot[ENVELOPE_BOOT_MAX + 1])
{
    int fd = open("/proc/sys/kernel/random/boot_id", O_RDONLY | O_CLOEXEC);
    ssize_t len = fd < 0 ? 0 : read(fd, boot, ENVELOPE_BOOT_MAX);

    boot[MAX(len, 0)] = '\0';
    fd_close(&fd);
}

static bool add_descriptor(struct saved *saved, int fd)
{
    struct envelope *envelope = CONTAINER_OF(saved, struct envelope, saved);

    if (envelope->descriptor_count == envelope->descriptor_room) {
        size_t room = 2 * envelope->descriptor_room + 64;
        void *larger = reallocarray(envelope->descriptors, room, sizeof *envelope->descriptors);

        if (!larger)
            return saved_fail_no_memory(saved);
        envelope->descriptors = larger;
        envelope->descriptor_room = room;
    }
    envelope->descriptors[envelope->descriptor_count++] = (struct passed_descriptor){ fd };
    return true;
}

static int compare_descriptors(const void *a, const void *b)
{
    return ((const struct passed_descriptor *)a)->fd - ((const struct passed_descriptor *)b)->fd;
}

/* Each is given out once, so that nothing is closed twice. */
static bool take_descriptor(struct saved *saved, int fd)
{
    struct envelope *envelope = CONTAINER_OF(saved, struct envelope, saved);
    struct passed_descriptor *found =
        envelope->descriptor_count == 0
            ? NULL
            : bsearch(&(struct passed_descriptor){ fd }, envelope->descriptors,
                      envelope->descriptor_count, sizeof *found, compare_descriptors);

    if (!found || found->taken)
        return false;
    found->taken = true;
    return true;
}

static void keep_envelope(struct envelope *envelope)
{
    struct saved *saved = &envelope->saved;
    struct reader mark = reader_of(magic, saved->restoring ? 0 : strlen(magic));
    uint64_t format;

    if (!saved_view(saved, 1, &mark, sizeof magic) || mark.len != strlen(magic) ||
        memcmp(mark.data, magic, mark.len) != 0) {
        saved->failed = saved->failed && !saved->restoring;
        saved_fail(saved, "it is not the saved state of a midlane");
    }
    format = saved_unsigned(saved, 2, FORMAT, UINT64_MAX);
    saved_text(saved, 3, envelope->version, sizeof envelope->version);
    if (format > FORMAT)
        saved_fail(saved, "midlane %s saved it in a later format than this one reads",
                   envelope->version);
    saved_text(saved, 4, envelope->boot, sizeof envelope->boot);
    SAVED_UNSIGNED(saved, 5, envelope->saved_ns);
}

void envelope_begin(struct envelope *envelope)
{
    *envelope = (struct envelope){ .version = MIDLANE_VERSION, .saved_ns = clock_now_ns() };
    envelope_read_boot(envelope->boot);
    saved_start_saving(&envelope->saved, NULL, 0);
    envelope->saved.pass_descriptor = add_descriptor;
    keep_envelope(envelope);
}

static bool report(const struct envelope *envelope, struct error *err)
{
    if (!envelope->saved.failed)
        return true;
    *err = envelope->saved.err;
    return error_prefix(err, envelope->saved.restoring ? "cannot restore the saved state: "
                                                       : "cannot save the state: ");
}

/* The descriptors come last, since only now are they known. */
bool envelope_end(struct envelope *envelope, struct error *err)
{
    struct saved *saved = &envelope->saved;

    if (envelope->descriptor_count > 0)
        qsort(envelope->descriptors, envelope->descriptor_count, sizeof *envelope->descriptors,
              compare_descriptors);
    if (saved_enter(saved, FIELD_DESCRIPTORS, true)) {
        for (size_t i = 0; i < envelope->descriptor_count; i++)
            saved_unsigned(saved, 1, (uint64_t)envelope->descriptors[i].fd, INT_MAX);
        saved_leave(saved);
    }
    envelope->bytes = reader_of(saved->out.data, saved->out.len);
    return report(envelope, err);
}

/* Their record ends the whole, so without it something is missing. */
static void read_descriptors(struct envelope *envelope)
{
    struct saved *saved = &envelope->saved;
    int last = STDERR_FILENO;

    if (!saved_enter(saved, FIELD_DESCRIPTORS, true)) {
        saved_fail(saved, "it is cut short");
        return;
    }
    for (uint64_t fd; (fd = saved_unsigned(saved, 1, UINT64_MAX, INT_MAX)) != UINT64_MAX;) {
        if (envelope->use == ENVELOPE_FOR_UPGRADE && (int)fd > last)
            add_descriptor(saved, (int)fd);
        last = MAX(last, (int)fd);
    }
    saved_leave(saved);
}

bool envelope_open(struct envelope *envelope, enum envelope_use use, const void *data, size_t len,
                   struct error *err)
{
    *envelope = (struct envelope){ .use = use, .bytes = reader_of(data, len) };
    saved_start_restoring(&envelope->saved, data, len);
    keep_envelope(envelope);
    read_descriptors(envelope);
    return report(envelope, err);
}

bool envelope_is_of_this_boot(const struct envelope *envelope)
{
    char boot[ENVELOPE_BOOT_MAX + 1];

    envelope_read_boot(boot);
    return strcmp(boot, envelope->boot) == 0 && envelope->saved_ns <= clock_now_ns();
}

struct saved *envelope_enter(struct envelope *envelope, enum envelope_part part)
{
    if (!envelope)
        return NULL;
    if (envelope->saved.restoring) {
        saved_start_restoring(&envelope->saved, envelope->bytes.data, envelope->bytes.len);
        envelope->saved.pass_descriptor = take_descriptor;
    }
    return saved_enter(&envelope->saved, part, true) ? &envelope->saved : NULL;
}

bool envelope_leave(struct envelope *envelope, struct error *err)
{
    saved_leave(&envelope->saved);
    return report(envelope, err);
}

bool envelope_is_check(const struct envelope *envelope)
{
    return envelope && envelope->use == ENVELOPE_FOR_CHECK;
}

void envelope_pass_descriptors(struct envelope *envelope, bool pass)
{
    for (size_t i = 0; i < envelope->descriptor_count; i++)
        fcntl(envelope->descriptors[i].fd, F_SETFD, pass ? 0 : FD_CLOEXEC);
}

void envelope_fini(struct envelope *envelope)
{
    for (size_t i = 0; envelope->saved.restoring && i < envelope->descriptor_count; i++) {
        if (envelope->descriptors[i].taken)
            fcntl(envelope->descriptors[i].fd, F_SETFD, FD_CLOEXEC);
        else
            close(envelope->descriptors[i].fd);
    }
    free(envelope->descriptors);
    free(envelope->saved.out.data);
    *envelope = (struct envelope){ 0 };
}
