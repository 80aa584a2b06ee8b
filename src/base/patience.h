/*
 * Memory for libraries that cannot be refused any. When an allocation fails, libevent 2.1 and
 * libnats 3.4 crash in their own clean-up, and jansson 2.14 reads on with a byte missing or calls a
 * good file broken. No worker calls them, so players play on while the thread that does waits.
 */
#pragma once

/*
 * From now on their small allocations wait for memory, with a warning. If none comes within
 * seconds, the process says so and exits with 1. Call it before there are threads.
 */
void patience_install(void);
/* The same for a shared library with no hook for it, such as "libnats.so", before its first use. */
void patience_impose(const char *library);
