#include "cli/flags/arguments.h"

#include "base/parse.h"
#include "config/options.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define DEMO_LINK "delay=60ms,jitter=15ms,loss=5%,dup=1%"

bool flags_put(struct toml_value *flags, const char *key, const char *text, struct error *err)
{
    struct toml_value *value = toml_get(flags, key);

    if (!value)
        value = toml_put(flags, key, strlen(key));
    if (value && option_is_repeatable(option_find(key))) {
        value->type = TOML_ARRAY;
        value = toml_append(value);
    }
    return toml_set_text(value, text, strlen(text)) || error_no_memory(err);
}

void flags_bound_arguments(enum config_mode mode, struct usage *usage)
{
    static const size_t most[MODES] = {
        [MODE_ET] = 1, [MODE_LAB] = 2, [MODE_RUN] = SIZE_MAX, [MODE_CHECK] = 1
    };

    if (most[mode] > 0) {
        usage->min_arguments = mode == MODE_RUN;
        usage->max_arguments = most[mode];
    }
}

static bool take_upstream(const char *upstream, struct toml_value *flags, struct error *err)
{
    struct endpoint server;

    if (toml_get(flags, "server"))
        return error_set(err, "UPSTREAM and --server both name the server (give one of them)");
    if (!endpoint_parse_end(upstream, false, &server, err))
        return error_prefix(err, "UPSTREAM: ");
    return flags_put(flags, "server", upstream, err);
}

/* They follow any --netem in one spec, so that they refine a preset there. */
static bool take_delay_and_loss(const struct arguments *arguments, struct toml_value *flags,
                                struct error *err)
{
    static const struct unit percent[] = { { "", 1 }, { "%", 1 } };
    const struct toml_value *netem = toml_get(flags, "netem");
    const char *delay = arguments->items[0];
    const char *loss = arguments->count > 1 ? arguments->items[1] : NULL;
    struct link_spec *alone;
    uint64_t delay_ns;
    double share = 0;
    char *spec;
    bool ok;

    if (!parse_duration(delay, NS_PER_MS, &delay_ns, err))
        return error_set(err, "DELAY_MS: \"%.100s\" is not a number of milliseconds (such as 100)",
                         delay);
    if (loss &&
        (!parse_quantity(loss, percent, ARRAY_LEN(percent), "", &share, err) || share > 100))
        return error_set(err, "LOSS_PERCENT: \"%.100s\" is not a number from 0 to 100", loss);
    if (asprintf(&spec, "%s%sdelay=%s%s%s%s", netem ? netem->text : "", netem ? "," : "", delay,
                 loss ? ",loss=" : "", loss ? loss : "", loss && !strchr(loss, '%') ? "%" : "") < 0)
        return error_no_memory(err);
    /* Alone first, or a fault of theirs would be blamed on --netem. */
    ok = link_spec_parse(netem ? &spec[netem->len + 1] : spec, NULL, &alone, err);
    link_spec_unref(alone);
    ok = ok && flags_put(flags, "netem", spec, err);
    free(spec);
    return ok;
}

static bool take_file(const struct arguments *arguments, struct toml_value *flags,
                      struct error *err)
{
    if (arguments->count + (toml_get(flags, "config") != NULL) != 1)
        return error_set(err, "name one config file (usage: midlane check FILE)");
    return arguments->count == 0 || flags_put(flags, "config", arguments->items[0], err);
}

bool flags_take_arguments(enum config_mode mode, const struct arguments *arguments,
                          struct toml_value *flags, struct error *err)
{
    if (mode == MODE_CHECK)
        return take_file(arguments, flags, err);
    if (mode == MODE_ET && arguments->count > 0)
        return take_upstream(arguments->items[0], flags, err);
    if (mode == MODE_LAB && arguments->count > 0)
        return take_delay_and_loss(arguments, flags, err);
    if (mode == MODE_DEMO && !toml_get(flags, "netem") && !toml_get(flags, "scenario"))
        return flags_put(flags, "netem", DEMO_LINK, err);
    return true;
}
