#include "config/log_level.h"

#include "base/parse.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { DIRECTIVE_MAX = 256 };

/* "trace" is Rust's name for the most talkative level. Its place here is its number there. */
static const char *const level_names[] = {
    [LOG_OFF] = "off",   [LOG_ERROR] = "error", [LOG_WARN] = "warn",
    [LOG_INFO] = "info", [LOG_DEBUG] = "debug", "trace",
};

bool log_level_parse(const char *text, enum log_level *level, struct error *err)
{
    uint64_t number;
    size_t index;

    if (strcasecmp(text, "warning") == 0)
        index = LOG_WARN;
    else if (parse_number(text, 0, ARRAY_LEN(level_names) - 1, &number, err))
        index = (size_t)number;
    else if (!parse_choice(text, level_names, ARRAY_LEN(level_names), &index, err))
        return false;
    *level = (enum log_level)MIN(index, LOG_DEBUG);
    return true;
}

const char *log_level_name(enum log_level level)
{
    return level_names[level];
}

/* Whether "crate", "crate::module" or "crate[span]" means this program or one it stands in for. */
static bool is_our_target(const char *target)
{
    static const char *const crates[] = { "midlane", "ddnet_proxy", "ddnet-proxy", "etrelay" };
    size_t len = strcspn(target, ":[=");

    for (size_t i = 0; i < ARRAY_LEN(crates); i++)
        if (strlen(crates[i]) == len && strncasecmp(target, crates[i], len) == 0)
            return true;
    return false;
}

struct filter {
    bool has_level;
    bool has_own_level;
    enum log_level level;
};

/* One of "LEVEL", "TARGET" and "TARGET=LEVEL". Of our own targets, the most talkative holds. */
static void take_directive(struct filter *filter, const char *directive)
{
    const char *equals = strrchr(directive, '=');
    enum log_level level = LOG_DEBUG;
    struct error ignored;

    if (is_our_target(directive)) {
        if (equals && equals[1] && !log_level_parse(&equals[1], &level, &ignored))
            return;
        filter->level = filter->has_own_level ? MAX(filter->level, level) : level;
        filter->has_level = filter->has_own_level = true;
    } else if (!filter->has_own_level && log_level_parse(directive, &filter->level, &ignored)) {
        filter->has_level = true;
    }
}

/* Directives with commas between them, and perhaps "/PATTERN" at the end. */
static bool read_filter(const char *text, enum log_level *level)
{
    struct filter filter = { .level = *level };
    char directive[DIRECTIVE_MAX];
    size_t len = 0;

    for (;; text++) {
        if (strchr(",/", *text)) {
            directive[len] = 0;
            take_directive(&filter, directive);
            len = 0;
            if (*text != ',')
                break;
        } else if (*text != ' ' && len + 1 < sizeof directive) {
            directive[len++] = *text;
        }
    }
    *level = filter.level;
    return filter.has_level;
}

bool log_level_from_environment(enum log_level *level, struct error *err)
{
    const char *own = getenv("MIDLANE_LOG");
    const char *rust = getenv("RUST_LOG");

    if (own && *own)
        return read_filter(own, level) || log_level_parse(own, level, err) ||
               error_prefix(err, "MIDLANE_LOG: ");
    if (rust)
        read_filter(rust, level);
    return true;
}
