#include "base/list_file.h"

#include "base/text.h"

#include <stdio.h>
#include <string.h>

struct lines {
    FILE *in;
    size_t bytes_read;
    bool begins_comment[UINT8_MAX + 1];
    char entry[LIST_ENTRY_MAX_BYTES + 1];
    size_t len;
};

static void skip_line_feed(FILE *in)
{
    int c = getc_unlocked(in);

    if (c != '\n')
        ungetc(c, in);
}

/* Keeps what precedes the next line's comment. */
static bool read_line(struct lines *lines, struct error *err)
{
    bool in_comment = false;
    int c;

    lines->len = 0;
    while ((c = getc_unlocked(lines->in)) != EOF) {
        if (++lines->bytes_read > LIST_FILE_MAX_BYTES)
            return error_set(err, "the list is larger than the limit of %d MiB",
                             LIST_FILE_MAX_BYTES >> 20);
        if (c == '\r')
            skip_line_feed(lines->in);
        if (c == '\r' || c == '\n')
            break;
        if (c == 0)
            return error_set(err, "the line holds a NUL, as UTF-16 and compressed files do (save "
                                  "the list as plain UTF-8)");
        in_comment |= lines->begins_comment[c];
        if (in_comment)
            continue;
        if (lines->len == LIST_ENTRY_MAX_BYTES)
            return error_set(err, "the line is longer than the limit of %d bytes",
                             LIST_ENTRY_MAX_BYTES);
        lines->entry[lines->len++] = (char)c;
    }
    return true;
}

/* Lists that were joined with `cat` have byte-order marks past their first line. */
static char *trimmed(struct lines *lines)
{
    size_t len = lines->len;
    char *start = lines->entry + (text_skip_bom(lines->entry, &len) - lines->entry);

    start[len] = 0;
    return text_trim(start);
}

static bool read_entries(FILE *in, const char *name, const struct list_format *format, void *arg,
                         struct error *err)
{
    struct lines lines = { .in = in };

    for (const char *mark = format->comment_marks; *mark; mark++)
        lines.begins_comment[(uint8_t)*mark] = true;
    for (size_t number = 1; !feof(in); number++) {
        bool ok = read_line(&lines, err);
        char *entry;

        if (ferror(in))
            return error_errno(err, "cannot read \"%s\"", name);
        entry = trimmed(&lines);
        if (!ok || (*entry && !format->take(arg, entry, err)))
            return error_prefix(err, "%s:%zu: ", name, number);
    }
    return true;
}

static bool read_and_close(FILE *in, const char *name, const struct list_format *format, void *arg,
                           struct error *err)
{
    bool ok;

    if (!in)
        return error_errno(err, "cannot read \"%s\"", name);
    ok = read_entries(in, name, format, arg, err);
    fclose(in);
    return ok;
}

bool list_file_read(const char *path, const struct list_format *format, void *arg,
                    struct error *err)
{
    return read_and_close(fopen(path, "re"), path, format, arg, err);
}

bool list_file_parse(const char *name, const void *text, size_t len,
                     const struct list_format *format, void *arg, struct error *err)
{
    return len == 0 || read_and_close(fmemopen((void *)text, len, "r"), name, format, arg, err);
}
