/* Whole files. These block, so a worker never calls them. Errors name the path and keep errno. */
#pragma once

#include "base/common.h"
#include "base/error.h"

/* Returns the bytes with a NUL after them, for the caller to free. A longer file is refused. */
char *file_read(const char *path, size_t max_len, size_t *len, struct error *err);
/* Replaces a file (mode 0600) atomically, and returns only once the disk has it. */
bool file_replace(const char *path, const void *data, size_t len, struct error *err);
/* Removes a file as durably. One that is not there is no error. */
bool file_remove(const char *path, struct error *err);
/* Makes a folder (mode 0700) and those above it, as durably. Sets errno on failure. */
bool file_make_folders(const char *path);
/* Writes it all, waiting for a descriptor that is not ready. Sets errno on failure. */
bool file_write_all(int fd, const void *data, size_t len);
/* Closes a descriptor unless it is -1, sets it to -1, and leaves errno as it was. */
void fd_close(int *fd);
