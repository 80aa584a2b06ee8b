#include "cli/lab/program.h"

#include "base/file.h"

#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

/* The kernel's own limits for "#!". */
enum { INTERPRETERS_MAX = 4, FIRST_LINE_BYTES = 256 };

static bool read_at(int fd, void *out, size_t len, uint64_t offset)
{
    return pread(fd, out, len, (off_t)offset) == (ssize_t)len;
}

static bool find_on_path(const char *name, char path[PATH_MAX])
{
    const char *folders = getenv("PATH");

    snprintf(path, PATH_MAX, "%s", name);
    if (strchr(name, '/'))
        return true;
    for (const char *at = folders ? folders : "/bin:/usr/bin";; at++) {
        int len = (int)strcspn(at, ":");
        struct stat status;

        snprintf(path, PATH_MAX, "%.*s%s%s", len, at, len ? "/" : "", name);
        if (stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0)
            return true;
        at += len;
        if (!*at)
            return false;
    }
}

/* The loader then ignores LD_PRELOAD. */
static bool gains_privilege(int fd)
{
    struct stat status;

    return fstat(fd, &status) == 0 &&
           (((status.st_mode & S_ISUID) && status.st_uid != getuid()) ||
            ((status.st_mode & S_ISGID) && status.st_gid != getgid()) ||
            (getuid() != 0 && fgetxattr(fd, "security.capability", NULL, 0) > 0));
}

/* Go makes its own system calls, even when it is linked with libc. */
static bool is_go(int fd, const ElfW(Ehdr) * header)
{
    static const char wanted[] = ".go.buildinfo";
    ElfW(Shdr) names;
    ElfW(Shdr) section;

    if (!read_at(fd, &names, sizeof names, header->e_shoff + header->e_shstrndx * sizeof names))
        return false;
    for (size_t i = 0; i < header->e_shnum; i++) {
        char name[sizeof wanted];

        if (read_at(fd, &section, sizeof section, header->e_shoff + i * sizeof section) &&
            read_at(fd, name, sizeof name, names.sh_offset + section.sh_name) &&
            memcmp(name, wanted, sizeof name) == 0)
            return true;
    }
    return false;
}

static const char *judge_loader(int fd, const ElfW(Ehdr) * header)
{
    ElfW(Phdr) segment;

    for (size_t i = 0; i < header->e_phnum; i++) {
        char loader[PATH_MAX] = "";

        if (!read_at(fd, &segment, sizeof segment, header->e_phoff + i * sizeof segment))
            return NULL;
        if (segment.p_type == PT_INTERP) {
            read_at(fd, loader, MIN(segment.p_filesz, sizeof loader - 1), segment.p_offset);
            return strstr(loader, "ld-musl") ? "it is linked with musl" : NULL;
        }
    }
    return "it is static";
}

static const char *judge_binary(int fd)
{
    ElfW(Ehdr) header;

    if (!read_at(fd, &header, sizeof header, 0) || memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
        return NULL;
    if (gains_privilege(fd))
        return "it is set-user-ID or has capabilities";
    if (header.e_ident[EI_CLASS] != (sizeof(void *) == 8 ? ELFCLASS64 : ELFCLASS32))
        return "it has another word size";
    return is_go(fd, &header) ? "it is written in Go" : judge_loader(fd, &header);
}

const char *program_shuts_shim_out(const char *name)
{
    char path[PATH_MAX];

    if (!find_on_path(name, path))
        return NULL;
    for (int depth = 0; depth <= INTERPRETERS_MAX; depth++) {
        int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
        char line[FIRST_LINE_BYTES] = "";
        bool is_script = fd >= 0 && pread(fd, line, sizeof line - 1, 0) > 0 &&
                         sscanf(line, "#! %255s", path) == 1;
        const char *reason = fd < 0 || is_script ? NULL : judge_binary(fd);

        fd_close(&fd);
        if (!is_script)
            return reason;
    }
    return NULL;
}
