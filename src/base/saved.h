/*
 * State that outlives the process, as records of numbered fields. One function both saves and
 * restores a thing, so that the two cannot drift apart: each call here writes a value, or reads it.
 *
 * Later releases read what this one wrote. So a number keeps its meaning for ever, as does the
 * value of an enum that is saved, and the numbers in a record never fall. A reader skips fields
 * that it does not know, and leaves a value as it is if its field is missing.
 *
 * The first failure is kept, and the calls after it do nothing. So one check at the end is enough,
 * but what was restored until then must be safe to free.
 */
#pragma once

#include "base/addr.h"
#include "base/error.h"
#include "base/reader.h"
#include "base/writer.h"

enum { SAVED_DEPTH_MAX = 16 };

struct saved {
    bool restoring;
    bool failed;
    struct error err;
    /* Told of each descriptor; false if it has not survived. May be NULL. */
    bool (*pass_descriptor)(struct saved *saved, int fd);

    struct writer out; /* What was saved. */
    bool grows;
    size_t depth;
    struct saved_record {
        struct reader in;
        size_t start;
        uint32_t last_number;
    } records[SAVED_DEPTH_MAX];
};

/* With a buffer it allocates nothing. With NULL it grows one, and the caller frees out.data. */
void saved_start_saving(struct saved *saved, void *buffer, size_t size);
void saved_start_restoring(struct saved *saved, const void *data, size_t len);
/* These two return false. */
bool saved_fail(struct saved *saved, const char *format, ...) PRINTF_LIKE(2);
bool saved_fail_no_memory(struct saved *saved);

/*
 * Goes into a record: when saving if `present`, and when restoring if it is there. If it returns
 * true, saved_leave() follows. A list is the same number again and again.
 */
bool saved_enter(struct saved *saved, uint32_t number, bool present);
void saved_leave(struct saved *saved);

/* These return the value that now holds. One outside its bounds is a failure to restore. */
uint64_t saved_unsigned(struct saved *saved, uint32_t number, uint64_t value, uint64_t max);
int64_t saved_signed(struct saved *saved, uint32_t number, int64_t value, int64_t min, int64_t max);
bool saved_bool(struct saved *saved, uint32_t number, bool value);

/* For any unsigned variable or enum, for a whole uint64_t, and so on. */
#define SAVED_UP_TO(saved, number, variable, max)                                                  \
    ((variable) = (__typeof__(variable))saved_unsigned(saved, number, variable, max))
#define SAVED_UNSIGNED(saved, number, variable)                                                    \
    SAVED_UP_TO(saved, number, variable, (__typeof__(variable))UINT64_MAX)
#define SAVED_INT32(saved, number, variable)                                                       \
    ((variable) = (int32_t)saved_signed(saved, number, variable, INT32_MIN, INT32_MAX))
#define SAVED_INT64(saved, number, variable)                                                       \
    ((variable) = saved_signed(saved, number, variable, INT64_MIN, INT64_MAX))
#define SAVED_BOOL(saved, number, variable) ((variable) = saved_bool(saved, number, variable))

/* Saves *bytes, or points it into what is restored. Returns whether the field is there. */
bool saved_view(struct saved *saved, uint32_t number, struct reader *bytes, size_t max_len);
/* Exactly this many bytes, such as a key. Never a struct. */
void saved_bytes(struct saved *saved, uint32_t number, void *bytes, size_t len);
void saved_text(struct saved *saved, uint32_t number, char *text, size_t size);
/* These two save nothing for NULL. Restoring allocates, and frees what was there. */
void saved_heap_text(struct saved *saved, uint32_t number, char **text, size_t max_len);
void saved_heap_bytes(struct saved *saved, uint32_t number, uint8_t **bytes, size_t *len,
                      size_t max_len);
void saved_addr(struct saved *saved, uint32_t number, struct addr *addr);
void saved_endpoint(struct saved *saved, uint32_t number, struct endpoint *endpoint);
void saved_peer(struct saved *saved, uint32_t number, struct peer *peer);
/*
 * A descriptor that stays open through an upgrade, or -1. Restoring gives -1 for one that has not
 * survived, as after a restart; any other is the caller's to close.
 */
int saved_descriptor(struct saved *saved, uint32_t number, int fd);
