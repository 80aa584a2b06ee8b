#include "services/dashboard/files.h"

#include <string.h>

const struct dashboard_file *dashboard_file_find(const char *path)
{
    if (strcmp(path, "/") == 0)
        path = "/index.html";
    for (const struct dashboard_file *file = dashboard_files; file->path; file++)
        if (strcmp(file->path, path) == 0)
            return file;
    return NULL;
}
