/* The file in which `midlane et register` keeps a server's key and its relay's address. */
#pragma once

#include "services/et/servers.h"
#include "store/folder.h"

struct key_file {
    struct path path;
    bool exists;
    char key[ET_KEY_MAX + 1];
    char control[sizeof(struct endpoint_text)];
};

/* From `path`, or the usual place for NULL. A file that is not there is no error. */
bool key_file_read(struct key_file *file, const char *path, struct error *err);
/* Makes a key if there is none. Only its owner can read the file. */
bool key_file_write(struct key_file *file, struct error *err);
