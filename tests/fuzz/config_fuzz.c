/* The input as a config file, as a scenario, and as a route in JSON, which must read back. */
#include "fuzz.h"

#include "base/file.h"
#include "cli/flags/arguments.h"
#include "config/route_json.h"
#include "config/scenario_file.h"
#include "options/toml/parse.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

/* Such an input would have the fuzzer open whatever path it made up. */
static bool reads_a_file(const struct toml_value *value)
{
    if ((value->key && (strcmp(value->key, "scenario") == 0 || strstr(value->key, "_file"))) ||
        (value->text && strcasestr(value->text, "trace")))
        return true;
    TOML_EACH (member, value)
        if (reads_a_file(member))
            return true;
    return false;
}

static void read_as_files(const uint8_t *data, size_t size)
{
    struct toml_value *flags = toml_new();
    int fd = memfd_create("config", MFD_CLOEXEC);
    struct config *config;
    struct error err;
    bool bad_usage;
    char path[32];

    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    if (!flags || !file_write_all(fd, data, size) || !flags_put(flags, "config", path, &err))
        abort();
    config = config_load(MODE_CHECK, flags, &bad_usage, &err);
    for (size_t i = 0; config && i < config->route_count; i++)
        json_decref(config_route_to_json(config->routes[i]));
    config_free(config);
    scenario_unref(scenario_load(path, &err));
    toml_free(flags);
    fd_close(&fd);
}

/* NULL if the route is refused. */
static json_t *through_a_route(const struct config *config, json_t *object)
{
    char field[CONFIG_FIELD_SIZE];
    struct error err;
    struct route_spec *route = config_route_from_json(config, object, field, &err);
    json_t *shown = route ? config_route_to_json(route) : NULL;

    route_spec_unref(route);
    return shown;
}

static void read_as_json(json_t *object)
{
    struct config *config = config_new(MODE_RELAY);
    json_t *shown = through_a_route(config, object);
    json_t *again = shown ? through_a_route(config, shown) : NULL;

    if (shown && !again)
        abort();
    json_decref(again);
    json_decref(shown);
    config_free(config);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct error err;
    struct toml_value *root = toml_parse("f", (const char *)data, size, &err);
    json_t *object = json_loadb((const char *)data, size, JSON_ALLOW_NUL, NULL);

    if (root && !reads_a_file(root))
        read_as_files(data, size);
    if (object)
        read_as_json(object);
    json_decref(object);
    toml_free(root);
    return 0;
}
