/*
 * Memory for libraries that cannot be refused any. When an allocation fails, libevent 2.1 crashes
 * in its own clean-up, and jansson 2.14 reads on with a byte missing or calls a good file broken.
 * libnats 3.4 may crash too, and has no hook. No worker has any of them allocate.
 */
#pragma once

#include "base/common.h"

/* Never NULL: without memory the process says so and exits with 1. */
void *memory_alloc_or_exit(size_t size);
/* Makes libevent and jansson allocate that way. Call it before either is used. */
void memory_hook_libraries(void);
