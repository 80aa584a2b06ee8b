/* A file that is written at exit but opened at start, so that a bad path fails at once. */
#pragma once

#include "base/saved.h"

struct report_file {
    const char *path; /* Borrowed. */
    int fd;
    bool created;
    bool started;
};

/* Leaves an earlier report as it is, in case midlane then fails to start. */
bool report_file_open(struct report_file *file, const char *path, struct error *err);
/* Empties it: from here on, an earlier report could pass for this run's. */
bool report_file_start(struct report_file *file, struct error *err);
/* Adds a newline. NULL stands for a text that there was no memory for. */
bool report_file_write(struct report_file *file, const char *text, struct error *err);
/* It stays open until the next program has opened it too, or a pipe's reader would see its end. */
void report_file_save(const struct report_file *file, struct saved *saved, uint32_t number);
/* Removes a file that was made for a run that never started. */
void report_file_close(struct report_file *file);
