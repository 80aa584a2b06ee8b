#include "games/ddnet/rcon/console.h"

#include "base/parse.h"
#include "base/reader.h"
#include "base/text.h"
#include "moderation/names.h"

#include <ctype.h>
#include <string.h>

enum { WORD_MAX = SEARCH_MAX, DURATION_MAX_S = 10 * 365 * 24 * 60 * 60 };

static const char prefix[] = "proxy_";
static const char blanks[] = " \t\r\n";

bool ddnet_command_at(unsigned index, struct ddnet_command_type *out)
{
    unsigned count = 0;

    *out = (struct ddnet_command_type){ { "proxy_help", AT_NOBODY, "List the proxy's commands" } };
    for (enum command_kind kind = 0; kind < COMMAND_KINDS; kind++) {
        const struct command_type *row = &command_types[kind];

        for (size_t i = 0; i < CONSOLE_FORMS && row->console[i].name; i++)
            if (++count == index)
                *out = (struct ddnet_command_type){ row->console[i], index, kind, row->takes,
                                                    row->right };
    }
    return index <= count;
}

static const char *unit_of(const struct ddnet_command_type *type)
{
    return type->takes & TAKES_MINUTES ? "minutes" : "seconds";
}

struct ddnet_usage ddnet_command_usage(const struct ddnet_command_type *type)
{
    struct ddnet_usage usage;
    struct writer w = writer_of(usage.text, sizeof usage.text);

    writer_text(&w, type->form.name);
    if (type->form.target == AT_IP_OR_NAME)
        writer_text(&w, " <ip or name>");
    else if (type->form.target)
        writer_text(&w, type->form.target == AT_ID ? " <id>" : " <ip>");
    if (type->takes & TAKES_DESTINATION)
        writer_text(&w, " <destination>");
    if (type->takes & TAKES_DURATION)
        writer_printf(&w, " <%s>", unit_of(type));
    if (type->takes & TAKES_REASON)
        writer_text(&w, " [reason]");
    if (type->takes & TAKES_NAME)
        writer_text(&w, " <name>");
    if (type->takes & TAKES_SEARCH)
        writer_text(&w, " [word] [page]");
    writer_finish(&w);
    return usage;
}

struct ddnet_usage ddnet_command_parameters(const struct ddnet_command_type *type)
{
    struct ddnet_usage usage;
    struct writer w = writer_of(usage.text, sizeof usage.text);

    if (type->form.target == AT_IP_OR_NAME)
        writer_text(&w, "r[ip or name]");
    else if (type->form.target)
        writer_text(&w, type->form.target == AT_ID ? "i[id]" : "s[ip]");
    if (type->takes & TAKES_DESTINATION)
        writer_text(&w, " s[destination]");
    if (type->takes & TAKES_DURATION)
        writer_printf(&w, " i[%s]", unit_of(type));
    if (type->takes & TAKES_REASON)
        writer_text(&w, " ?r[reason]");
    if (type->takes & TAKES_NAME)
        writer_text(&w, "r[name]");
    if (type->takes & TAKES_SEARCH)
        writer_text(&w, "?s[word] ?i[page]");
    writer_finish(&w);
    return usage;
}

bool ddnet_command_is_ours(const char *line)
{
    return strncasecmp(line + strspn(line, blanks), prefix, strlen(prefix)) == 0;
}

/* Copies text that may stand in quotes, as the game's console allows. False if it was cut. */
static bool unquote(char *out, size_t size, const char *text, size_t len)
{
    bool quoted = len >= 2 && text[0] == '"' && text[len - 1] == '"';
    const char *end = text + len - quoted;
    struct writer w = writer_of(out, size);
    uint32_t code;

    for (text += quoted; text < end; text += len) {
        if (quoted && text[0] == '\\' && end - text > 1 && strchr("\"\\", text[1]))
            text++;
        len = utf8_decode(text, (size_t)(end - text), &code);
        if (len == 0 || code < ' ' || code == 0x7f) {
            len = 1;
            writer_u8(&w, ' ');
        } else if (len < writer_left(&w)) {
            writer_bytes(&w, text, len);
        } else {
            break;
        }
    }
    writer_finish(&w);
    return text == end;
}

static bool next_word(const char **line, const char *what, char word[WORD_MAX + 1],
                      struct error *err)
{
    const char *start = *line + strspn(*line, blanks);
    const char *closing = *start == '"' ? strchr(start + 1, '"') : NULL;
    size_t len = closing ? (size_t)(closing + 1 - start) : strcspn(start, blanks);

    *line = start + len;
    if (!unquote(word, WORD_MAX + 1, start, len))
        return error_set(err, "<%s> is too long", what);
    return *word || error_set(err, "<%s> is missing", what);
}

static bool find_type(const char **line, struct ddnet_request *out, struct error *err)
{
    char name[WORD_MAX + 1];
    struct nearest nearest = { .typed = name };

    next_word(line, "command", name, err);
    for (unsigned i = 0; ddnet_command_at(i, &out->type); i++) {
        if (strcasecmp(name, out->type.form.name) == 0)
            return true;
        nearest_offer(&nearest, out->type.form.name);
    }
    out->type.form.name = NULL;
    if (nearest.best)
        return error_set(err, "unknown command \"%s\" (did you mean %s? proxy_help lists all)",
                         name, nearest.best);
    return error_set(err, "unknown command \"%s\" (proxy_help lists all)", name);
}

static bool parse_count(const char **line, const char *what, uint64_t max, uint64_t *count,
                        struct error *err)
{
    char word[WORD_MAX + 1];

    return next_word(line, what, word, err) &&
           (parse_number(word, 0, max, count, err) || error_prefix(err, "<%s>: ", what));
}

static bool is_at_end(const char *line)
{
    return line[strspn(line, blanks)] == 0;
}

/* A number alone is a page. In quotes, or with a page after it, it is searched for. */
static bool parse_search(const char **line, struct command *command, struct error *err)
{
    const char *start = *line + strspn(*line, blanks);
    uint64_t page = 0;

    if (!is_at_end(start + strspn(start, "0123456789")) &&
        !next_word(line, "word", command->search, err))
        return false;
    if (!is_at_end(*line) && !parse_count(line, "page", UINT32_MAX, &page, err))
        return false;
    command->page = (uint32_t)page;
    return true;
}

static bool parse_arguments(const char **line, struct ddnet_request *out, struct error *err)
{
    const struct ddnet_command_type *type = &out->type;
    struct command *command = &out->command;
    uint64_t unit_s = type->takes & TAKES_MINUTES ? 60 : 1;
    char word[WORD_MAX + 1] = "";
    uint64_t id = 0;
    uint64_t count = 0;

    if (type->form.target == AT_ID && !parse_count(line, "id", DDNET_GAME_ID_MAX, &id, err))
        return false;
    if (type->form.target == AT_IP && (!next_word(line, "ip", word, err) ||
                                       !command_parse_range(word, &command->target.range, err)))
        return false;
    if (type->takes & TAKES_DESTINATION) {
        if (!next_word(line, "destination", word, err))
            return false;
        if (!text_copy(command->destination, sizeof command->destination, word))
            return error_set(err, "<destination> is too long");
    }
    if (type->takes & TAKES_DURATION &&
        !parse_count(line, unit_of(type), DURATION_MAX_S / unit_s, &count, err))
        return false;
    if (type->takes & TAKES_SEARCH && !parse_search(line, command, err))
        return false;
    out->game_id = (int32_t)id;
    command->kind = type->kind;
    command->target.has_range = type->form.target != AT_NOBODY;
    command->duration_ms = (int64_t)(count * unit_s) * MS_PER_S;
    return true;
}

/* The rest of the line, as a name may have blanks. In quotes it is a name whatever it looks like.
 */
static bool parse_ip_or_name(const char *text, size_t len, struct command *out, struct error *err)
{
    char word[WORD_MAX + 1];
    struct error not_a_range;

    unquote(word, sizeof word, text, len);
    if (!*word)
        return error_set(err, "<ip or name> is missing");
    out->target.has_range =
        *text != '"' && command_parse_range(word, &out->target.range, &not_a_range);
    return out->target.has_range || text_copy(out->search, sizeof out->search, word) ||
           error_set(err, "<ip or name> is too long");
}

bool ddnet_command_parse(const char *line, struct ddnet_request *out, struct error *err)
{
    size_t len;

    *out = (struct ddnet_request){ 0 };
    if (!find_type(&line, out, err) || !parse_arguments(&line, out, err))
        return false;
    line += strspn(line, blanks);
    for (len = strlen(line); len > 0 && strchr(blanks, line[len - 1]);)
        len--;
    if (out->type.form.target == AT_IP_OR_NAME)
        return parse_ip_or_name(line, len, &out->command, err);
    if (out->type.takes & TAKES_NAME) {
        if (!unquote(out->command.search, sizeof out->command.search, line, len))
            return error_set(err, "<name> is too long");
        return *out->command.search || error_set(err, "<name> is missing");
    }
    if (len > 0 && !(out->type.takes & TAKES_REASON))
        return error_set(err, "\"%.100s\" is one argument too many", line);
    unquote(out->command.reason, sizeof out->command.reason, line, len);
    return true;
}

static bool match_text(struct reader *r, const char *text)
{
    return reader_match(r, text, strlen(text));
}

/* In the pattern, '9' stands for any digit. */
static bool match_pattern(struct reader *r, const char *pattern)
{
    struct reader rest = *r;
    uint8_t c;

    for (; *pattern; pattern++) {
        if (!reader_u8(&rest, &c) || (*pattern == '9' ? !isdigit(c) : c != (uint8_t)*pattern))
            return false;
    }
    *r = rest;
    return true;
}

static void skip_log_prefix(struct reader *r)
{
    static const char *const prefixes[] = {
        "9999-99-99 99:99:99 I server: ",
        "[9999-99-99 99:99:99][server]: ",
        "[99:99:99][server]: ",
        "[server]: ",
    };

    for (size_t i = 0; i < ARRAY_LEN(prefixes) && !match_pattern(r, prefixes[i]); i++)
        continue;
}

static bool copy_out(struct reader part, char *out, size_t size)
{
    struct writer w = writer_of(out, size);
    const uint8_t *bytes;
    size_t len = reader_rest(&part, &bytes);

    writer_bytes(&w, bytes, len);
    writer_finish(&w);
    return !w.full;
}

/* A role's name may hold full stops, but the sentence ends at the first that ends a word. */
static bool read_role(struct reader r, char role[RCON_ROLE_NAME_MAX + 1])
{
    for (size_t len = 1; len <= RCON_ROLE_NAME_MAX; len++) {
        struct reader rest = r;
        struct reader name;

        if (reader_part(&rest, len, &name) && match_text(&rest, ".") &&
            (reader_left(&rest) == 0 || match_text(&rest, " ")))
            return copy_out(name, role, RCON_ROLE_NAME_MAX + 1);
    }
    return false;
}

bool ddnet_login_parse(const char *line, char role[RCON_ROLE_NAME_MAX + 1])
{
    /* Before DDNet 20.1, there were these three and no other. */
    static const struct {
        const char *title;
        const char *role;
    } levels[] = { { "Helper", "helper" }, { "Moderator", "moderator" }, { "Admin", "admin" } };
    struct reader r = reader_of(line, strlen(line));

    role[0] = 0;
    if (match_text(&r, "Successfully authenticated as "))
        return read_role(r, role);
    for (size_t i = 0; i < ARRAY_LEN(levels); i++) {
        struct reader rest = r;

        if (match_text(&rest, levels[i].title) && match_text(&rest, " authentication successful"))
            return text_copy(role, RCON_ROLE_NAME_MAX + 1, levels[i].role);
    }
    return false;
}

static void read_status_addr(struct reader field, struct ddnet_status *out)
{
    char text[WORD_MAX + 1];
    struct error ignored;

    if (match_text(&field, "<{")) {
        struct reader wrapped = field;

        reader_until(&wrapped, '}', &field);
    }
    out->has_addr = copy_out(field, text, sizeof text) && addr_parse(text, &out->addr, &ignored);
}

/* A name may hold quotes, and even what ends it, so the end is the last that is within reach. */
static void read_status_name(struct reader r, struct ddnet_status *out)
{
    if (!match_text(&r, "name='"))
        return;
    for (size_t len = 1; len <= GAME_NAME_MAX; len++) {
        struct reader rest = r;
        struct reader name;

        if (reader_part(&rest, len, &name) && match_text(&rest, "' client=")) {
            out->has_name = copy_out(name, out->name, sizeof out->name);
            out->is_sixup = match_text(&rest, "0.7");
        }
    }
}

bool ddnet_status_parse(const char *line, struct ddnet_status *out)
{
    struct reader r = reader_of(line, strlen(line));
    struct reader field;
    char digits[8];
    struct error ignored;
    uint64_t id;

    *out = (struct ddnet_status){ 0 };
    skip_log_prefix(&r);
    if (!match_text(&r, "id=") || !reader_until(&r, ' ', &field) ||
        !copy_out(field, digits, sizeof digits) ||
        !parse_number(digits, 0, DDNET_GAME_ID_MAX, &id, &ignored) || !match_text(&r, "addr=") ||
        !reader_until(&r, ' ', &field))
        return false;
    out->game_id = (int32_t)id;
    read_status_addr(field, out);
    read_status_name(r, out);
    return true;
}
