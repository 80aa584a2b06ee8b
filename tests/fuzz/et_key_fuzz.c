/* The input is the key file of `midlane et register`. It is read, or refused by name. */
#include "fuzz.h"

#include "base/file.h"
#include "cli/et/key.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    int fd = memfd_create("key", MFD_CLOEXEC);
    struct key_file file;
    struct error err;
    char path[32];

    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    if (!file_write_all(fd, data, size))
        abort();
    if (key_file_read(&file, path, &err) ? !file.exists : !strstr(err.text, path))
        abort();
    fd_close(&fd);
    return 0;
}
