#include "config/types_process.h"

#include "base/json.h"
#include "config/config.h"
#include "config/log_level.h"
#include "config/types_route.h"
#include "games/dissector.h"

#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { NAMES_MAX_LEN = 4096 };

static const char *const offload_names[] = {
    [OFFLOAD_OFF] = "off",
    [OFFLOAD_AUTO] = "auto",
    [OFFLOAD_ON] = "on",
};

static const char *const hold_names[] = {
    [HOLD_AUTO] = "auto",
    [HOLD_SHIM] = "shim",
    [HOLD_NAMESPACE] = "namespace",
};

static const char *const format_names[] = { [LOG_TEXT] = "text", [LOG_JSON] = "json" };

static bool add_name(const char *text, void *field, struct error *err)
{
    char **names = field;
    char *longer;

    if (!message_list_check(text, err))
        return false;
    if (asprintf(&longer, "%s%s%s", *names ? *names : "", *names ? "," : "", text) < 0)
        return error_no_memory(err);
    free(*names);
    *names = longer;
    return strlen(longer) <= NAMES_MAX_LEN ||
           error_set(err, "the names are longer than the limit of %d bytes", NAMES_MAX_LEN);
}

const struct option_type type_names = { SHAPE_LIST, add_name, .clear = type_clear_text,
                                        .same = type_same_text };

static bool parse_api_addr(const char *text, void *field, struct error *err)
{
    static const char localhost[] = "localhost:";
    struct api_addr *api = field;
    uint64_t port;

    api->given = true;
    if (strncasecmp(text, localhost, strlen(localhost)) != 0 ||
        !parse_number(&text[strlen(localhost)], 0, UINT16_MAX, &port, err))
        return addr_parse(text, &api->addr, err);
    api->addr = (struct addr){ ip_from_v4(INADDR_LOOPBACK), (uint16_t)port };
    return true;
}

static bool same_api_addr(const void *field, const void *other)
{
    const struct api_addr *a = field;
    const struct api_addr *b = other;

    return a->given == b->given && addr_equal(&a->addr, &b->addr);
}

const struct option_type type_api_addr = { SHAPE_TEXT, parse_api_addr, .same = same_api_addr };

static bool parse_control_ports(const char *text, void *field, struct error *err)
{
    struct et_config *et = field;

    return parse_ports(text, &et->first_port, &et->last_port, err);
}

static json_t *show_control_ports(const void *field)
{
    const struct et_config *et = field;

    return json_sprintf("%u-%u", et->first_port, et->last_port);
}

const struct option_type type_control_ports = { SHAPE_NUMBER, parse_control_ports,
                                                .show = show_control_ports };

/* The URL may hold a password, so no error quotes it. */
static bool parse_nats_url(const char *text, void *field, struct error *err)
{
    char **url = field;

    if (!*text || (strstr(text, "://") && strncasecmp(text, "nats://", strlen("nats://")) != 0 &&
                   strncasecmp(text, "tls://", strlen("tls://")) != 0))
        return error_set(err, "this is not a NATS URL (use nats://HOST:PORT or tls://HOST:PORT)");
    free(*url);
    *url = strdup(text);
    return *url || error_no_memory(err);
}

const struct option_type type_nats_url = { SHAPE_TEXT, parse_nats_url, .clear = type_clear_text,
                                           .same = type_same_text };

/* It is one token of a NATS subject, so it has no dots. */
static bool parse_instance(const char *text, void *field, struct error *err)
{
    return parse_name(text, "-_", INSTANCE_NAME_MAX, field, err);
}

const struct option_type type_instance = { SHAPE_TEXT, parse_instance, .show = type_show_name };

static uint64_t usable_cores(void)
{
    cpu_set_t cores;

    return sched_getaffinity(0, sizeof cores, &cores) == 0 ? (uint64_t)CPU_COUNT(&cores) : 1;
}

static bool parse_workers(const char *text, void *field, struct error *err)
{
    uint64_t count;

    if (strcasecmp(text, "auto") == 0)
        count = usable_cores();
    else if (!parse_number(text, 1, CONFIG_WORKERS_MAX, &count, err))
        return error_set(err, "\"%.100s\" is not auto or a whole number from 1 to %d", text,
                         CONFIG_WORKERS_MAX);
    *(unsigned *)field = (unsigned)MIN(count, CONFIG_WORKERS_MAX);
    return true;
}

const struct option_type type_workers = { SHAPE_NUMBER, parse_workers, .show = type_show_count };

const struct option_type type_offload = { OPTION_CHOICES(offload_names) };
const struct option_type type_hold = { OPTION_CHOICES(hold_names) };

static bool parse_log_level(const char *text, void *field, struct error *err)
{
    return log_level_parse(text, field, err);
}

static json_t *show_log_level(const void *field)
{
    return json_text(log_level_name(*(const enum log_level *)field));
}

const struct option_type type_log_level = { SHAPE_TEXT, parse_log_level, .show = show_log_level };

static bool parse_debug(const char *text, void *field, struct error *err)
{
    enum log_level *level = field;
    bool wanted;

    if (!parse_boolean(text, &wanted, err))
        return false;
    *level = wanted ? LOG_DEBUG : MIN(*level, LOG_INFO);
    return true;
}

const struct option_type type_debug = { SHAPE_BOOLEAN, parse_debug };

const struct option_type type_log_format = { OPTION_CHOICES(format_names) };
