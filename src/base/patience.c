#include "base/patience.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/imports.h"
#include "base/log.h"

#include <event2/event.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

/* A larger block is a body or a list. Those may fail, and may never fit however long we wait. */
enum { SMALL_BYTES_MAX = 64 * 1024, RETRY_NS = 5000000, PATIENCE_S = 5 };

/* Whatever was acknowledged is on the disk already, and a restart is the one cure left. */
static void give_up(void)
{
    static const char message[] = "midlane: out of memory, and none became free\n";

    file_write_all(STDERR_FILENO, message, sizeof message - 1);
    _exit(EXIT_FAILURE);
}

static void *wait_for_memory(void *old, size_t size)
{
    uint64_t limit_ns = clock_now_ns() + PATIENCE_S * NS_PER_S;
    void *block;

    log_warn("out of memory: waiting for some to become free");
    do {
        if (clock_now_ns() >= limit_ns)
            give_up();
        nanosleep(&(struct timespec){ .tv_nsec = RETRY_NS }, NULL);
    } while (!(block = realloc(old, size)));
    return block;
}

static void *patient_realloc(void *old, size_t size)
{
    void *block = realloc(old, MAX(size, 1));

    return block || size > SMALL_BYTES_MAX ? block : wait_for_memory(old, MAX(size, 1));
}

static void *patient_malloc(size_t size)
{
    return patient_realloc(NULL, size);
}

void patience_install(void)
{
    event_set_mem_functions(patient_malloc, patient_realloc, free);
    json_set_alloc_funcs(patient_malloc, free);
}

static void *patient_calloc(size_t count, size_t size)
{
    void *block = calloc(count, size);
    size_t total;

    if (block || __builtin_mul_overflow(count, size, &total) || total > SMALL_BYTES_MAX)
        return block;
    return memset(wait_for_memory(NULL, MAX(total, 1)), 0, total);
}

static char *patient_strdup(const char *text)
{
    size_t size = strlen(text) + 1;
    char *copy = patient_malloc(size);

    return copy ? memcpy(copy, text, size) : NULL;
}

void patience_impose(const char *library)
{
    static const struct import imports[] = {
        { "malloc", (void (*)(void))patient_malloc },
        { "calloc", (void (*)(void))patient_calloc },
        { "realloc", (void (*)(void))patient_realloc },
        { "strdup", (void (*)(void))patient_strdup },
    };

    imports_replace(library, imports, ARRAY_LEN(imports));
}
