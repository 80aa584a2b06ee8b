#include "services/report_file.h"

#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

bool report_file_open(struct report_file *file, const char *path, struct error *err)
{
    int flags = O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC | O_NOCTTY | O_NONBLOCK;

    *file = (struct report_file){ path, open(path, flags | O_EXCL, 0666) };
    file->created = file->fd >= 0;
    if (file->fd < 0 && errno == EEXIST)
        file->fd = open(path, flags, 0666);
    return file->fd >= 0 || error_errno(err, "cannot write the report \"%s\"", path);
}

static bool is_same_file(const struct stat *file, int fd)
{
    struct stat other;

    return fstat(fd, &other) == 0 && other.st_dev == file->st_dev && other.st_ino == file->st_ino;
}

/* /dev/stdout is only added to. */
bool report_file_start(struct report_file *file, struct error *err)
{
    struct stat state;

    if (fstat(file->fd, &state) == 0 && S_ISREG(state.st_mode) &&
        !is_same_file(&state, STDOUT_FILENO) && !is_same_file(&state, STDERR_FILENO) &&
        ftruncate(file->fd, 0) != 0)
        return error_errno(err, "cannot write the report \"%s\"", file->path);
    file->started = true;
    return true;
}

bool report_file_write(struct report_file *file, const char *text, struct error *err)
{
    errno = ENOMEM;
    return (text && file_write_all(file->fd, text, strlen(text)) &&
            file_write_all(file->fd, "\n", 1)) ||
           error_errno(err, "the report \"%s\" is lost: cannot write it", file->path);
}

void report_file_save(const struct report_file *file, struct saved *saved, uint32_t number)
{
    if (!saved->restoring)
        saved_descriptor(saved, number, file->fd);
}

void report_file_close(struct report_file *file)
{
    if (file->created && !file->started)
        unlink(file->path);
    fd_close(&file->fd);
}
