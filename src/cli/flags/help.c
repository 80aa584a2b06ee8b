#include "cli/flags/help.h"

#include "base/writer.h"
#include "config/options.h"
#include "games/game.h"

#include <stdio.h>
#include <string.h>

enum { HELP_COLUMN = 30, HELP_WIDTH = 80 };

/* A game's group has the game's title. */
static const char *const group_titles[GROUPS] = {
    [GROUP_ROUTE] = "Route",         [GROUP_LIMITS] = "Limits",
    [GROUP_LINK] = "Link emulation", [GROUP_INSPECT] = "Looking at traffic",
    [GROUP_STORE] = "Storage",       [GROUP_PROCESS] = "Process",
    [GROUP_LOG] = "Logging",
};

/* A group that this mode is about comes right after the route. */
static const enum option_group et_order[GROUPS] = {
    GROUP_ROUTE, GROUP_GAME,    GROUP_STORE,   GROUP_LIMITS,
    GROUP_LINK,  GROUP_INSPECT, GROUP_PROCESS, GROUP_LOG,
};

static void print_synopsis(const struct usage *usage)
{
    const char *label = "Usage:";
    const char *line = usage->synopsis ? usage->synopsis : "";

    do {
        size_t len = strcspn(line, "\n");

        printf("%-6s %s%s%.*s\n", label, usage->name, len ? " " : "", (int)len, line);
        label = "";
        line += len + (line[len] != 0);
    } while (*line);
}

static void print_paragraph(const char *text)
{
    if (text && *text)
        printf("\n%s%s", text, text[strlen(text) - 1] == '\n' ? "" : "\n");
}

/* Returns the column after it. */
static int print_word(int column, const char *word, int len)
{
    if (column >= HELP_COLUMN && column + 1 + len <= HELP_WIDTH)
        return column + printf(" %.*s", len, word);
    if (column >= HELP_COLUMN) {
        putchar('\n');
        column = 0;
    }
    return column + printf("%*s%.*s", HELP_COLUMN - column, "", len, word);
}

/* `note` is never split across lines. */
static void print_flag(const struct flag *flag, const char *note)
{
    int column = flag->letter ? printf("  -%c, ", flag->letter) : printf("      ");

    column += printf("--%s", flag->name);
    if (flag->value_name)
        column += printf(" %s", flag->value_name);
    if (column + 2 > HELP_COLUMN) {
        putchar('\n');
        column = 0;
    }
    for (const char *word = flag->help; *word; word += strspn(word, " ")) {
        size_t len = strcspn(word, " ");

        column = print_word(column, word, (int)len);
        word += len;
    }
    if (*note)
        print_word(column, note, (int)strlen(note));
    putchar('\n');
}

/* The default is read off a fresh config: the row's, unless the command or its game has another. */
static void print_option(const struct option_row *option, const struct config *fresh)
{
    json_t *value = option_show(option, fresh, fresh->defaults);
    const struct flag_name name = flag_name_of(option->key);
    char help[512];
    struct writer help_writer = writer_of(help, sizeof help);
    char note[128];
    struct writer w = writer_of(note, sizeof note);

    if (json_string_length(value) > 0)
        writer_printf(&w, "[default: %s]", json_string_value(value));
    else if (json_integer_value(value) > 0)
        writer_printf(&w, "[default: %" JSON_INTEGER_FORMAT "]", json_integer_value(value));
    else if (json_is_true(value))
        writer_text(&w, "[default: true]");
    else if (option_is_repeatable(option))
        writer_text(&w, "[repeatable]");
    json_decref(value);
    option_write_help(&help_writer, option);
    print_flag(&(struct flag){ name.text, option->letter, option->value_name,
                               writer_finish(&help_writer) },
               writer_finish(&w));
}

static void print_group(enum option_group group, const struct config *fresh)
{
    const struct option_row *option;
    const char *last_title = NULL;

    for (size_t i = 0; (option = option_at(i)); i++) {
        const struct game *game = option->field.game ? option->field.game : fresh->defaults->game;
        const char *title = group == GROUP_GAME ? game->title : group_titles[group];

        if (option->group != group || !option_is_flag(option, fresh->mode))
            continue;
        if (title != last_title)
            printf("\n%s:\n", title);
        last_title = title;
        print_option(option, fresh);
    }
}

static bool print_options(enum config_mode mode)
{
    struct config *fresh = config_new(mode);
    bool ok = fresh != NULL;

    for (unsigned i = 0; ok && i < GROUPS; i++)
        print_group(mode == MODE_ET ? et_order[i] : (enum option_group)i, fresh);
    config_free(fresh);
    return ok;
}

bool flags_print_help(const struct usage *usage, const enum config_mode *mode)
{
    print_synopsis(usage);
    print_paragraph(usage->about);
    printf("\nFlags:\n");
    for (size_t i = 0; i < usage->flag_count; i++)
        print_flag(&usage->flags[i], usage->flags[i].values ? "[repeatable]" : "");
    print_flag(&(struct flag){ "help", 'h', NULL, "Print this help" }, "");
    print_flag(&(struct flag){ "version", 'V', NULL, "Print the version" }, "");
    if (mode && *mode != MODE_CHECK && !print_options(*mode))
        return false;
    print_paragraph(usage->epilogue);
    return true;
}
