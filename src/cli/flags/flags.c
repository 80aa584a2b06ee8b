#include "cli/flags/flags.h"

#include "base/parse.h"
#include "cli/flags/arguments.h"
#include "cli/flags/help.h"
#include "cli/serve.h"
#include "config/options.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct parser {
    const struct usage *usage;
    const enum config_mode *mode; /* NULL, like `options`, for a command without a config. */
    struct toml_value *options;
    char **rest; /* What is still to be read, up to `end`. */
    char **end;
    struct arguments arguments;
    bool wants_help;
    bool wants_version;
    struct error err;
};

/* A flag as it was typed. */
struct word {
    char letter;           /* 0 for a long flag. */
    struct flag_name name; /* With its dashes, and without its value. */
    const char *value;     /* If it is attached. */
};

static struct word split_word(const char *text)
{
    struct word word = { 0 };
    size_t len = strcspn(text, "=");

    if (text[1] != '-') {
        word.letter = text[1];
        len = 2;
    }
    if (text[len])
        word.value = &text[len + (text[len] == '=')];
    snprintf(word.name.text, sizeof word.name.text, "%.*s", (int)len, text);
    return word;
}

static bool word_is(const struct word *word, const char *name, char letter)
{
    return word->letter ? word->letter == letter : strcmp(&word->name.text[2], name) == 0;
}

static const char *take_value(struct parser *p, const struct word *word, const char *value_name)
{
    if (word->value)
        return word->value;
    if (p->rest < p->end && strncmp(*p->rest, "--", 2) != 0)
        return *p->rest++;
    error_set(&p->err, "%s needs a value (write %s %s)", word->name.text, word->name.text,
              value_name);
    return NULL;
}

static bool take_own_flag(struct parser *p, const struct word *word, const struct flag *flag)
{
    const char *value = NULL;

    if (word->value && !flag->value_name)
        return error_set(&p->err, "%s takes no value (leave out \"%.100s\")", word->name.text,
                         word->value);
    if (flag->values && flag->values->count == FLAG_VALUES_MAX)
        return error_set(&p->err, "%s is given more than %d times", word->name.text,
                         FLAG_VALUES_MAX);
    if (flag->value_name && !(value = take_value(p, word, flag->value_name)))
        return false;
    if (flag->values)
        flag->values->items[flag->values->count++] = value;
    else if (value)
        *flag->value = value;
    if (flag->given)
        *flag->given = true;
    return true;
}

static bool take_option(struct parser *p, const struct word *word, const struct option_row *option)
{
    static const char *const commands[] = {
        [MODE_RELAY] = "midlane", [MODE_ET] = "midlane et", [MODE_LAB] = "midlane lab"
    };
    const char *value = word->value ? word->value : "true";

    if (!option_is_flag(option, *p->mode)) {
        for (unsigned mode = 0; mode < ARRAY_LEN(commands); mode++)
            if (option_is_flag(option, (enum config_mode)mode))
                return error_set(&p->err, "\"%s\" is not a flag of `%s` (it is one of `%s`)",
                                 word->name.text, p->usage->name, commands[mode]);
        return error_set(&p->err, "\"%s\" is not a flag (set \"%s\" in the config file)",
                         word->name.text, option->key);
    }
    if (option->value_name)
        value = take_value(p, word, option->value_name);
    return value && flags_put(p->options, option->key, value, &p->err);
}

static bool refuse_unknown(struct parser *p, const struct word *word)
{
    struct nearest nearest = { .typed = &word->name.text[2] };

    if (!word->letter) {
        nearest_offer(&nearest, "help");
        nearest_offer(&nearest, "version");
        for (size_t i = 0; i < p->usage->flag_count; i++)
            nearest_offer(&nearest, p->usage->flags[i].name);
        for (size_t i = 0; p->mode && option_at(i); i++)
            if (option_is_flag(option_at(i), *p->mode))
                nearest_offer(&nearest, option_at(i)->key);
    }
    if (nearest.best)
        return error_set(&p->err, "unknown flag \"%s\" (did you mean --%s?)", word->name.text,
                         flag_name_of(nearest.best).text);
    return error_set(&p->err, "unknown flag \"%s\" (`%s --help` lists them)", word->name.text,
                     p->usage->name);
}

static bool take_flag(struct parser *p, const char *text)
{
    const struct flag built_in[] = {
        { "help", 'h', .given = &p->wants_help },
        { "version", 'V', .given = &p->wants_version },
    };
    const struct word word = split_word(text);
    const struct option_row *option = NULL;

    for (size_t i = 0; i < p->usage->flag_count; i++)
        if (word_is(&word, p->usage->flags[i].name, p->usage->flags[i].letter))
            return take_own_flag(p, &word, &p->usage->flags[i]);
    for (size_t i = 0; i < ARRAY_LEN(built_in); i++)
        if (word_is(&word, built_in[i].name, built_in[i].letter))
            return take_own_flag(p, &word, &built_in[i]);
    /* Games may share a key, each with a row for other commands. */
    for (size_t i = 0; p->mode && option_at(i); i++)
        if (option_at(i)->scope != SCOPE_SECTION &&
            word_is(&word, flag_name_of(option_at(i)->key).text, option_at(i)->letter) &&
            (!option || option_is_flag(option_at(i), *p->mode)))
            option = option_at(i);
    return option ? take_option(p, &word, option) : refuse_unknown(p, &word);
}

static bool check_argument_count(struct parser *p)
{
    const struct usage *usage = p->usage;
    const char *synopsis = usage->synopsis ? usage->synopsis : "";
    int len = (int)strcspn(synopsis, "\n");

    if (p->arguments.count > usage->max_arguments) {
        const char *extra = p->arguments.items[usage->max_arguments];
        /* What comes before an @ may be the password of a URL that lost its flag. */
        const char *at = strrchr(extra, '@');

        return error_set(&p->err, "unexpected argument \"%s%.100s\" (usage: %s %.*s)",
                         at ? "***" : "", at ? at : extra, usage->name, len, synopsis);
    }
    return p->arguments.count >= usage->min_arguments ||
           error_set(&p->err, "an argument is missing (usage: %s %.*s)", usage->name, len,
                     synopsis);
}

/* Arguments move to the front of argv, over words that have been read. */
static bool read_words(struct parser *p, int argc, char **argv)
{
    bool flags_ended = false;

    p->rest = p->arguments.items = &argv[1];
    p->end = &argv[argc];
    while (p->rest < p->end && !p->wants_help && !p->wants_version) {
        char *text = *p->rest++;

        if (flags_ended || text[0] != '-' || !text[1]) {
            p->arguments.items[p->arguments.count++] = text;
            flags_ended |= p->usage->runs_program || (p->mode && *p->mode == MODE_RUN);
        } else if (strcmp(text, "--") == 0) {
            flags_ended = true;
        } else if (!take_flag(p, text)) {
            return false;
        }
    }
    if (&p->arguments.items[p->arguments.count] < p->end)
        p->arguments.items[p->arguments.count] = NULL;
    return p->wants_help || p->wants_version || check_argument_count(p);
}

static void print_version(void)
{
    puts("midlane " MIDLANE_VERSION);
#if !defined(MIDLANE_WITH_NATS) && !defined(MIDLANE_WITH_OFFLOAD)
    puts("built without: NATS, offload");
#elif !defined(MIDLANE_WITH_NATS)
    puts("built without: NATS");
#elif !defined(MIDLANE_WITH_OFFLOAD)
    puts("built without: offload");
#endif
}

static int answer_request(struct parser *p)
{
    bool ok = true;

    if (p->wants_version)
        print_version();
    else
        ok = flags_print_help(p->usage, p->mode) || error_no_memory(&p->err);
    ok = ok && (fflush(stdout) == 0 || error_errno(&p->err, "cannot write to stdout"));
    return ok ? EXIT_SUCCESS : fail(EXIT_FAILURE, &p->err);
}

static bool parse(struct parser *p, int argc, char **argv, struct arguments *arguments, int *status)
{
    *status = EXIT_SUCCESS;
    if (!read_words(p, argc, argv)) {
        *status = fail(EXIT_USAGE, &p->err);
        return false;
    }
    if (p->wants_help || p->wants_version) {
        *status = answer_request(p);
        return false;
    }
    if (arguments)
        *arguments = p->arguments;
    return true;
}

bool flags_parse(const struct usage *usage, int argc, char **argv, struct arguments *arguments,
                 int *status)
{
    return parse(&(struct parser){ .usage = usage }, argc, argv, arguments, status);
}

struct config *flags_config(enum config_mode mode, const struct usage *usage, int argc, char **argv,
                            struct arguments *arguments, int *status)
{
    struct usage bounded = *usage;
    struct parser p = { .usage = &bounded, .mode = &mode, .options = toml_new() };
    struct config *config = NULL;
    bool bad_usage = true;

    flags_bound_arguments(mode, &bounded);
    if (!p.options) {
        error_no_memory(&p.err);
        *status = fail(EXIT_FAILURE, &p.err);
    } else if (parse(&p, argc, argv, arguments, status)) {
        if (flags_take_arguments(mode, &p.arguments, p.options, &p.err))
            config = config_load(mode, p.options, &bad_usage, &p.err);
        if (!config)
            *status = fail(bad_usage ? EXIT_USAGE : EXIT_FAILURE, &p.err);
    }
    toml_free(p.options);
    return config;
}

int flags_refuse(const char *name, const struct error *err)
{
    struct error named = *err;

    error_prefix(&named, "--%s: ", name);
    return fail(EXIT_USAGE, &named);
}
