/* The history's files and messages. Whatever loads can be written, and then loads to the same. */
#include "fuzz.h"
#include "store/history_format.h"

#include <stdlib.h>
#include <string.h>

static void write_and_read(void *arg, const void *entry)
{
    char text[2][JOURNAL_LINE_MAX];
    struct writer first = writer_of(text[0], sizeof text[0]);
    struct writer second = writer_of(text[1], sizeof text[1]);
    struct history_entry again;
    struct error err;

    (void)arg;
    history_write_message(&first, entry);
    if (first.full || !history_read_message(text[0], first.len, &again, &err))
        abort();
    history_write_message(&second, &again);
    if (first.len != second.len || memcmp(text[0], text[1], first.len) != 0)
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct history_entry entry;
    struct history history;
    struct error err;

    if (history_read_message((const char *)data, size, &entry, &err))
        write_and_read(NULL, &entry);
    if (!history_init(&history, 1000))
        abort();
    journal_replay(&history_files, &history, (const char *)data, &size, size % 2, 2000, &err);
    history_files.each(&history, write_and_read, NULL);
    history_search(&history, &(struct history_search){ .name = "b", .by = "a" }, &entry, 1);
    history_expire(&history, INT64_C(1798190002500));
    history_files.each(&history, write_and_read, NULL);
    history_fini(&history);
    return 0;
}
