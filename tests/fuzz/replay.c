/* Runs a fuzz target on every file of a folder, for builds without libFuzzer. */
#include "base/file.h"
#include "fuzz.h"

#include <dirent.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { INPUT_MAX_BYTES = 1 << 20 };

static bool replay(const char *path)
{
    struct error err;
    size_t len;
    char *text = file_read(path, INPUT_MAX_BYTES, &len, &err);
    /* An exact copy, so that reading one byte too far is caught. */
    uint8_t *input = text ? malloc(len ? len : 1) : NULL;
    bool ok = input != NULL;

    if (ok) {
        memcpy(input, text, len);
        LLVMFuzzerTestOneInput(input, len);
    } else {
        fprintf(stderr, "%s\n", text ? "out of memory" : err.text);
    }
    free(input);
    free(text);
    return ok;
}

int main(int argc, char **argv)
{
    DIR *folder = argc == 2 ? opendir(argv[1]) : NULL;
    unsigned replayed = 0;
    bool ok = true;

    if (!folder) {
        fprintf(stderr, "usage: %s CORPUS_FOLDER\n", argv[0]);
        return 2;
    }
    for (const struct dirent *entry; ok && (entry = readdir(folder));) {
        char path[PATH_MAX];

        if (entry->d_name[0] == '.')
            continue;
        snprintf(path, sizeof path, "%s/%s", argv[1], entry->d_name);
        ok = replay(path);
        replayed++;
    }
    closedir(folder);
    printf("%u inputs replayed\n", replayed);
    return ok && replayed > 0 ? 0 : 1;
}
