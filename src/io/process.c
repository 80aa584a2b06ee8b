#include "io/process.h"

#include "base/file.h"

#include <dirent.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/pidfd.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

enum { PATH_BYTES = 64, STATUS_MAX = 1 << 20, CHILDREN_MAX = 1 << 20, ENVIRONMENT_MAX = 8 << 20 };

char *proc_read(size_t max_len, size_t *len, const char *format, ...)
{
    char path[PATH_BYTES];
    struct error unused;
    va_list args;

    va_start(args, format);
    vsnprintf(path, sizeof path, format, args);
    va_end(args);
    return file_read(path, max_len, len ? len : &(size_t){ 0 }, &unused);
}

static int number_in(const char *text)
{
    return (int)strtol(text, NULL, 10);
}

struct process process_of(pid_t thread)
{
    struct process process = { thread, "?" };
    char *status = proc_read(STATUS_MAX, NULL, "/proc/%d/status", thread);
    const char *group = status ? strstr(status, "\nTgid:") : NULL;

    if (group) {
        process.pid = number_in(group + strlen("\nTgid:"));
        (void)sscanf(status, "Name: %63[^\n]", process.name);
    }
    free(status);
    return process;
}

bool process_variable(pid_t pid, const char *name, char *out, size_t size)
{
    size_t name_len = strlen(name);
    size_t len;
    char *all = proc_read(ENVIRONMENT_MAX, &len, "/proc/%d/environ", pid);

    out[0] = 0;
    if (!all)
        return false;
    for (const char *at = all; at < all + len && !out[0]; at += strlen(at) + 1)
        if (strncmp(at, name, name_len) == 0 && at[name_len] == '=')
            snprintf(out, size, "%s", at + name_len + 1);
    free(all);
    return true;
}

int process_borrow(pid_t pid, int fd)
{
    int handle = pidfd_open(pid, 0);
    int copy = handle < 0 ? -1 : pidfd_getfd(handle, fd, 0);

    fd_close(&handle);
    return copy;
}

/* By a file that each namespace has its own of: unlike ns/net, it needs no right to trace. */
bool process_has_own_network(pid_t thread)
{
    char path[PATH_BYTES];
    struct stat ours;
    struct stat theirs;

    snprintf(path, sizeof path, "/proc/%d/net/udp", thread);
    return stat("/proc/self/net/udp", &ours) == 0 && stat(path, &theirs) == 0 &&
           ours.st_ino != theirs.st_ino;
}

/* The next entry that is a number, or -1. */
static int next_number(DIR *folder)
{
    for (const struct dirent *entry; folder && (entry = readdir(folder));)
        if (entry->d_name[0] != '.')
            return number_in(entry->d_name);
    return -1;
}

void process_children(pid_t pid, process_visit *visit, void *arg)
{
    char path[PATH_BYTES];
    DIR *threads;

    snprintf(path, sizeof path, "/proc/%d/task", pid);
    threads = opendir(path);
    for (int thread; (thread = next_number(threads)) >= 0;) {
        char *list = proc_read(CHILDREN_MAX, NULL, "/proc/%d/task/%d/children", pid, thread);
        char *rest = list;

        for (long child; list && (child = strtol(rest, &rest, 10)) > 0;)
            visit((pid_t)child, arg);
        free(list);
    }
    if (threads)
        closedir(threads);
}

ino_t process_find_udp(pid_t pid, bool (*accept)(int fd, ino_t inode, void *arg), void *arg)
{
    char path[PATH_BYTES];
    ino_t found = 0;
    DIR *descriptors;

    snprintf(path, sizeof path, "/proc/%d/fd", pid);
    descriptors = opendir(path);
    for (int fd; !found && (fd = next_number(descriptors)) >= 0;) {
        char text[32] = "";
        char protocol[32] = "";

        snprintf(path, sizeof path, "/proc/%d/fd/%d", pid, fd);
        /* The link first, so that no file system is asked. */
        if (readlink(path, text, sizeof text - 1) > 0 && strncmp(text, "socket:[", 8) == 0 &&
            getxattr(path, "system.sockprotoname", protocol, sizeof protocol - 1) > 0 &&
            strncmp(protocol, "UDP", 3) == 0) {
            ino_t inode = strtoull(text + 8, NULL, 10);

            found = accept(fd, inode, arg) ? inode : 0;
        }
    }
    if (descriptors)
        closedir(descriptors);
    return found;
}
