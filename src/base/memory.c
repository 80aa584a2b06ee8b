#include "base/memory.h"

#include "base/file.h"

#include <event2/event.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Whatever was acknowledged is on the disk already, so nothing needs saving first. */
static void *realloc_or_exit(void *old, size_t size)
{
    static const char message[] = "midlane: out of memory\n";
    void *block = realloc(old, MAX(size, 1));

    if (block)
        return block;
    file_write_all(STDERR_FILENO, message, strlen(message));
    _exit(EXIT_FAILURE);
}

void *memory_alloc_or_exit(size_t size)
{
    return realloc_or_exit(NULL, size);
}

void memory_hook_libraries(void)
{
    event_set_mem_functions(memory_alloc_or_exit, realloc_or_exit, free);
    json_set_alloc_funcs(memory_alloc_or_exit, free);
}
