#include "support/config_files.h"

#include "cli/flags/arguments.h"
#include "support/test.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { OPEN_FOLDERS_MAX = 8 };

static char folder[] = P_tmpdir "/midlane-config-XXXXXX";

int config_files_enter(void **state)
{
    (void)state;
    unsetenv("MIDLANE_LOG");
    unsetenv("RUST_LOG");
    return mkdtemp(folder) ? chdir(folder) : -1;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status;
    (void)type;
    (void)walk;
    return remove(path);
}

int config_files_leave(void **state)
{
    (void)state;
    return nftw(folder, remove_entry, OPEN_FOLDERS_MAX, FTW_DEPTH | FTW_PHYS);
}

void config_file_write(const char *path, const char *text)
{
    FILE *file = fopen(path, "we");

    assert_non_null(file);
    assert_true(fputs(text, file) >= 0);
    assert_int_equal(fclose(file), 0);
}

struct config *config_try(enum config_mode mode, const char *text, const char *const flags[],
                          struct error *err)
{
    struct toml_value *table = toml_new();
    struct config *config;
    bool bad_usage;

    assert_non_null(table);
    if (text) {
        config_file_write("test.toml", text);
        assert_true(flags_put(table, "config", "test.toml", err));
    }
    for (size_t i = 0; flags && flags[i]; i += 2)
        assert_true(flags_put(table, flags[i], flags[i + 1], err));
    config = config_load(mode, table, &bad_usage, err);
    toml_free(table);
    return config;
}

struct config *config_of(const char *text, const char *const flags[])
{
    struct error err;
    struct config *config = config_try(MODE_RELAY, text, flags, &err);

    if (!config)
        fail_msg("%s", err.text);
    return config;
}
