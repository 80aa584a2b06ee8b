/* Configs from text, by way of files in a scratch folder. */
#pragma once

#include "config/config.h"

/* A group's setup and teardown: the scratch folder is the working directory in between. */
int config_files_enter(void **state);
int config_files_leave(void **state);

void config_file_write(const char *path, const char *text);
/*
 * Loads `text` as "test.toml", under flags given as key, value, key, value, NULL. Either may be
 * NULL for none. Returns NULL, with the error, if it is refused.
 */
struct config *config_try(enum config_mode mode, const char *text, const char *const flags[],
                          struct error *err);
/* The same for a plain relay, failing the test if it is refused. */
struct config *config_of(const char *text, const char *const flags[]);

#define FLAGS(...) ((const char *const[]){ __VA_ARGS__, NULL })
