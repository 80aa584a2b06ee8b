/*
 * A list as people publish them: an entry a line, with comments, blank lines, any line ending and
 * a byte-order mark. It is read a line at a time, and a file blocks, so never on a worker.
 */
#pragma once

#include "base/common.h"
#include "base/error.h"

enum { LIST_ENTRY_MAX_BYTES = 1024, LIST_FILE_MAX_BYTES = 256 << 20 };

struct list_format {
    /* Each of these begins a comment wherever it stands, such as "#;". May be empty. */
    const char *comment_marks;
    /* Gets each line that is not blank, trimmed and without its comment, and may change it. */
    bool (*take)(void *arg, char *entry, struct error *err);
};

/* Both stop at the first bad line, and begin its error with "NAME:LINE: ". */
bool list_file_read(const char *path, const struct list_format *format, void *arg,
                    struct error *err);
bool list_file_parse(const char *name, const void *text, size_t len,
                     const struct list_format *format, void *arg, struct error *err);
