/*
 * Preloaded into midlane, this fails allocations and moves the wall clock. A test steers it while
 * it runs, through the file that FAULTS_FILE names; harness/faults.py is the other end.
 * Libraries that cannot be refused memory are spared, unless the test says otherwise.
 */
#include <dlfcn.h>
#include <errno.h>
#include <event2/event.h>
#include <fcntl.h>
#include <jansson.h>
#include <link.h>
#include <netdb.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

/* No machine has been up for this long, so a later deadline is on the wall clock. */
enum { WALL_CLOCK_FROM_S = 500000000 };

struct panel {
    _Atomic int64_t allocations;
    _Atomic int64_t failures;
    _Atomic int64_t fail_from; /* Allocations are numbered from 1. */
    _Atomic int64_t fail_until;
    _Atomic int64_t clock_offset_s;
    _Atomic int64_t fail_hooks; /* Whether libevent and jansson are not spared. */
};

static struct panel idle_panel;
static struct panel *panel = &idle_panel;
__attribute__((tls_model("initial-exec"))) static _Thread_local bool spared;

/* The next definition is the sanitizer's where there is one, and otherwise libc's. */
#define NEXT(name)                                                                                 \
    __extension__({                                                                                \
        static __typeof__(name) *_Atomic next;                                                     \
                                                                                                   \
        if (!next)                                                                                 \
            next = (__typeof__(name) *)dlsym(RTLD_NEXT, #name);                                    \
        atomic_load(&next);                                                                        \
    })

__attribute__((constructor)) static void open_panel(void)
{
    const char *path = getenv("FAULTS_FILE");
    int fd = path ? open(path, O_RDWR | O_CLOEXEC) : -1;
    void *shared = mmap(NULL, sizeof *panel, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

    if (shared == MAP_FAILED)
        abort();
    close(fd);
    panel = shared;
}

static bool is_in_nats(void *code)
{
    struct dl_find_object found;

    return panel != &idle_panel && _dl_find_object(code, &found) == 0 &&
           (strstr(found.dlfo_link_map->l_name, "/libnats.so") ||
            strstr(found.dlfo_link_map->l_name, "/libcrypto.so"));
}

static bool fails(void *caller)
{
    int64_t number;

    if (spared || is_in_nats(caller))
        return false;
    number = ++panel->allocations;
    if (number < panel->fail_from || number >= panel->fail_until)
        return false;
    panel->failures++;
    errno = ENOMEM;
    return true;
}

void *malloc(size_t size)
{
    return fails(__builtin_return_address(0)) ? NULL : NEXT(malloc)(size);
}

void *calloc(size_t nmemb, size_t size)
{
    return fails(__builtin_return_address(0)) ? NULL : NEXT(calloc)(nmemb, size);
}

void *realloc(void *ptr, size_t size)
{
    return size && fails(__builtin_return_address(0)) ? NULL : NEXT(realloc)(ptr, size);
}

/* A sanitizer's own versions of these three would not come through malloc(). */

void *reallocarray(void *ptr, size_t nmemb, size_t size)
{
    size_t total;

    if (!__builtin_mul_overflow(nmemb, size, &total))
        return realloc(ptr, total);
    errno = ENOMEM;
    return NULL;
}

static char *copy_text(const char *text, size_t len, void *caller)
{
    char *copy = fails(caller) ? NULL : NEXT(calloc)(len + 1, 1);

    return copy ? memcpy(copy, text, len) : NULL;
}

char *strndup(const char *string, size_t n)
{
    return copy_text(string, strnlen(string, n), __builtin_return_address(0));
}

char *strdup(const char *s)
{
    return copy_text(s, strlen(s), __builtin_return_address(0));
}

/* midlane gives libevent and jansson the same hooks. */
static void *(*malloc_hook)(size_t);
static void *(*realloc_hook)(void *, size_t);

static void *hooked_realloc(void *ptr, size_t size)
{
    void *block;

    spared = !panel->fail_hooks;
    block = ptr ? realloc_hook(ptr, size) : malloc_hook(size);
    spared = false;
    return block;
}

static void *hooked_malloc(size_t size)
{
    return hooked_realloc(NULL, size);
}

void event_set_mem_functions(void *(*malloc_fn)(size_t), void *(*realloc_fn)(void *, size_t),
                             void (*free_fn)(void *))
{
    malloc_hook = malloc_fn;
    realloc_hook = realloc_fn;
    NEXT(event_set_mem_functions)(hooked_malloc, hooked_realloc, free_fn);
}

void json_set_alloc_funcs(json_malloc_t malloc_fn, json_free_t free_fn)
{
    malloc_hook = malloc_fn;
    NEXT(json_set_alloc_funcs)(hooked_malloc, free_fn);
}

/* ASan calls this for each new thread, and dies if it fails. */
int pthread_getattr_np(pthread_t th, pthread_attr_t *attr)
{
    int result;

    spared = true;
    result = NEXT(pthread_getattr_np)(th, attr);
    spared = false;
    return result;
}

/* libc allocates inside these three, and libnats may crash when one of them fails. */

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
int __asprintf_chk(char **restrict ptr, int flag, const char *restrict fmt, ...)
    __attribute__((format(printf, 3, 4)));
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

int __asprintf_chk(char **restrict ptr, int flag, const char *restrict fmt, ...)
{
    va_list args;
    int result;

    spared = is_in_nats(__builtin_return_address(0));
    (void)flag;
    va_start(args, fmt);
    result = vasprintf(ptr, fmt, args);
    va_end(args);
    spared = false;
    return result;
}

int getaddrinfo(const char *restrict name, const char *restrict service,
                const struct addrinfo *restrict req, struct addrinfo **restrict pai)
{
    int result;

    spared = is_in_nats(__builtin_return_address(0));
    result = NEXT(getaddrinfo)(name, service, req, pai);
    spared = false;
    return result;
}

int pthread_create(pthread_t *restrict newthread, const pthread_attr_t *restrict attr,
                   void *(*start_routine)(void *), void *restrict arg)
{
    int result;

    spared = is_in_nats(__builtin_return_address(0));
    result = NEXT(pthread_create)(newthread, attr, start_routine, arg);
    spared = false;
    return result;
}

int clock_gettime(clockid_t clock_id, struct timespec *tp)
{
    int result = NEXT(clock_gettime)(clock_id, tp);

    if (clock_id == CLOCK_REALTIME || clock_id == CLOCK_REALTIME_COARSE)
        tp->tv_sec += panel->clock_offset_s;
    return result;
}

int gettimeofday(struct timeval *restrict tv, void *restrict tz)
{
    int result = NEXT(gettimeofday)(tv, tz);

    tv->tv_sec += panel->clock_offset_s;
    return result;
}

time_t time(time_t *timer)
{
    time_t now = NEXT(time)(NULL) + panel->clock_offset_s;

    if (timer)
        *timer = now;
    return now;
}

/* The kernel's clock has not moved, so libnats's deadlines have to be moved back to it. */
int pthread_cond_timedwait(pthread_cond_t *restrict cond, pthread_mutex_t *restrict mutex,
                           const struct timespec *restrict abstime)
{
    struct timespec deadline = *abstime;

    if (deadline.tv_sec > WALL_CLOCK_FROM_S)
        deadline.tv_sec -= panel->clock_offset_s;
    return NEXT(pthread_cond_timedwait)(cond, mutex, &deadline);
}
