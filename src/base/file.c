#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { FIRST_READ_BYTES = 4096 };

void fd_close(int *fd)
{
    int cause = errno;

    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = cause;
}

/* Goes by what it reads, not by the file's size, so that pipes and /proc work too. */
static char *read_up_to(int fd, size_t max_len, size_t *len)
{
    char *text = NULL;
    size_t size = 0;

    for (*len = 0; *len <= max_len;) {
        ssize_t n;

        if (*len == size) {
            char *larger;

            size = MIN(MAX(size * 2, FIRST_READ_BYTES), max_len + 1);
            larger = realloc(text, size);
            if (!larger)
                break;
            text = larger;
        }
        n = read(fd, text + *len, size - *len);
        if (n == 0) {
            text[*len] = 0;
            return text;
        }
        if (n < 0 && errno != EINTR)
            break;
        *len += (size_t)MAX(n, 0);
    }
    free(text);
    return NULL;
}

char *file_read(const char *path, size_t max_len, size_t *len, struct error *err)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    char *text;

    *len = 0;
    text = fd < 0 ? NULL : read_up_to(fd, max_len, len);
    fd_close(&fd);
    if (*len > max_len) {
        error_set(err, "\"%s\" is larger than the limit of %zu bytes", path, max_len);
        errno = EFBIG;
    } else if (!text) {
        error_errno(err, "cannot read \"%s\"", path);
    }
    return text;
}

bool file_write_all(int fd, const void *data, size_t len)
{
    for (size_t done = 0; done < len;) {
        ssize_t n = write(fd, (const char *)data + done, len - done);

        if (n >= 0)
            done += (size_t)n;
        else if (errno == EAGAIN)
            poll(&(struct pollfd){ .fd = fd, .events = POLLOUT }, 1, -1);
        else if (errno != EINTR)
            return false;
    }
    return true;
}

/* Opened before anything changes, so that running out of descriptors changes nothing. */
static int open_folder_of(const char *path)
{
    char copy[PATH_MAX];

    snprintf(copy, sizeof copy, "%s", path);
    return open(dirname(copy), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

bool file_replace(const char *path, const void *data, size_t len, struct error *err)
{
    char temporary[PATH_MAX + sizeof ".new"];
    int folder = open_folder_of(path);
    int fd = -1;
    bool ok;

    snprintf(temporary, sizeof temporary, "%s.new", path);
    if (folder >= 0)
        fd = open(temporary, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600);
    ok = fd >= 0 && file_write_all(fd, data, len) && fsync(fd) == 0 &&
         rename(temporary, path) == 0 && fsync(folder) == 0;
    if (!ok) {
        int cause = errno;

        error_errno(err, "cannot write \"%s\"", path);
        unlink(temporary);
        errno = cause;
    }
    fd_close(&fd);
    fd_close(&folder);
    return ok;
}

bool file_remove(const char *path, struct error *err)
{
    int folder = open_folder_of(path);
    bool ok = (folder >= 0 && unlink(path) == 0 && fsync(folder) == 0) || errno == ENOENT;

    fd_close(&folder);
    return ok || error_errno(err, "cannot remove \"%s\"", path);
}

/* A new folder is on the disk only once its parent is. */
static bool make_folder(const char *path)
{
    int parent;
    bool ok;

    if (mkdir(path, 0700) != 0)
        return errno == EEXIST;
    parent = open_folder_of(path);
    ok = parent < 0 || fsync(parent) == 0;
    fd_close(&parent);
    return ok;
}

bool file_make_folders(const char *path)
{
    for (const char *slash = path; *slash && (slash = strchr(slash + 1, '/'));) {
        char parent[PATH_MAX];

        snprintf(parent, sizeof parent, "%.*s", (int)(slash - path), path);
        if (!make_folder(parent))
            return false;
    }
    return make_folder(path);
}
