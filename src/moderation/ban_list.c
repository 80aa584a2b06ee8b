#include "moderation/ban_list.h"

#include "base/array.h"
#include "base/list_file.h"
#include "base/parse.h"
#include "base/span.h"
#include "base/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { MINUTE_MS = 60 * 1000, MINUTES_MAX = INT32_MAX };

static const char blanks[] = " \t";
static const char comment_marks[] = "#;";

struct parser {
    struct ban_list *list;
    int64_t plain_ms;
};

static bool skip_command(char **line, const char *name)
{
    size_t len = strcspn(*line, blanks);
    bool found = len == strlen(name) && strncasecmp(*line, name, len) == 0;

    *line += found ? len : 0;
    return found;
}

/* Text that is one quoted string loses its quotes, as in the server's console. */
static char *unquote(char *text)
{
    char *to = text;
    const char *end = text + 1;

    if (*text != '"')
        return text;
    while (*end && *end != '"')
        end += *end == '\\' && end[1] ? 2 : 1;
    if (*end != '"' || end[1])
        return text;
    for (const char *from = text + 1; from < end; from++) {
        from += *from == '\\' && strchr("\"\\", from[1]);
        *to++ = *from;
    }
    *to = 0;
    return text;
}

static const char *next_word(char **line, const char *what, struct error *err)
{
    char *word = *line + strspn(*line, blanks);

    *line = word + strcspn(word, blanks);
    if (**line)
        *(*line)++ = 0;
    if (*word)
        return unquote(word);
    error_set(err, "the %s missing (write ban ADDRESS MINUTES REASON, or %s)", what,
              "ban_range FIRST LAST MINUTES REASON");
    return NULL;
}

static bool read_address(char **line, struct span *out, struct error *err)
{
    const char *word = next_word(line, "address is", err);

    return word && span_parse(word, out, err);
}

static bool read_ends(char **line, struct span *out, struct error *err)
{
    const char *first = next_word(line, "addresses are", err);
    const char *last = first ? next_word(line, "last address is", err) : NULL;
    struct ip ends[2];

    return last && ip_parse(first, &ends[0], err) && ip_parse(last, &ends[1], err) &&
           span_between(&ends[0], &ends[1], out, err);
}

/* A server writes -1 for a ban without end, and takes 0 for one too. */
static bool read_terms(char *line, struct listed_ban *ban, struct error *err)
{
    const char *word = next_word(&line, "minutes are", err);
    uint64_t minutes = 0;

    if (!word)
        return false;
    if (strcmp(word, "-1") != 0 && !parse_number(word, 0, MINUTES_MAX, &minutes, err))
        return error_set(err, "\"%.100s\" is not a number of minutes (0 or -1 lasts until lifted)",
                         word);
    ban->duration_ms = (int64_t)minutes * MINUTE_MS;
    ban->reason = unquote(line + strspn(line, blanks));
    return strlen(ban->reason) <= REASON_MAX ||
           error_set(err, "the reason is longer than the limit of %d bytes", REASON_MAX);
}

static int64_t length_of(const struct listed_ban *ban)
{
    return ban->duration_ms ? ban->duration_ms : INT64_MAX;
}

static int compare_bans(const void *a, const void *b)
{
    const struct listed_ban *one = a;
    const struct listed_ban *other = b;
    int order = memcmp(&one->range, &other->range, sizeof one->range);

    if (order == 0)
        order = (length_of(one) < length_of(other)) - (length_of(one) > length_of(other));
    return order ? order : one->is_plain - other->is_plain;
}

static bool drop_repeats(struct ban_list *list, struct error *err)
{
    size_t kept = 0;

    if (list->count > 0)
        qsort(list->items, list->count, sizeof *list->items, compare_bans);
    for (size_t i = 0; i < list->count; i++) {
        if (kept > 0 && cidr_equal(&list->items[kept - 1].range, &list->items[i].range))
            free(list->items[i].reason);
        else
            list->items[kept++] = list->items[i];
    }
    list->count = kept;
    return kept <= SANCTIONS_MAX ||
           error_set(err, "there are more bans than the limit of %d (use --deny-file for a list %s",
                     SANCTIONS_MAX, "this long)");
}

static bool make_room(struct ban_list *list, struct error *err)
{
    if (list->count == list->capacity && list->count >= (size_t)2 * SANCTIONS_MAX)
        return drop_repeats(list, err);
    return ARRAY_RESERVE(list->items, list->capacity, list->count + 1) || error_no_memory(err);
}

static bool add_parts(struct ban_list *list, const struct span *range, struct listed_ban ban,
                      struct error *err)
{
    struct cidr parts[SPAN_CIDRS_MAX];
    size_t count = span_split(range, parts);
    const char *reason = ban.reason;

    for (size_t i = 0; i < count; i++) {
        if (!make_room(list, err))
            return false;
        ban.range = parts[i];
        if (reason && !(ban.reason = strdup(reason)))
            return error_no_memory(err);
        list->items[list->count++] = ban;
    }
    list->lines++;
    return true;
}

/* A server saves a reason as it is, so only a plain line can end in a comment. */
static bool take_line(void *arg, char *line, struct error *err)
{
    const struct parser *parser = arg;
    struct listed_ban ban = { 0 };
    struct span range;
    size_t len;
    bool ok;

    if (skip_command(&line, "ban")) {
        ok = read_address(&line, &range, err) && read_terms(line, &ban, err);
    } else if (skip_command(&line, "ban_range")) {
        ok = read_ends(&line, &range, err) && read_terms(line, &ban, err);
    } else {
        for (len = strcspn(line, comment_marks); len > 0 && strchr(blanks, line[len - 1]);)
            len--;
        if (len == 0)
            return true;
        line[len] = 0;
        ban = (struct listed_ban){ .is_plain = true, .duration_ms = parser->plain_ms };
        ok = span_parse(unquote(line), &range, err);
    }
    return ok && add_parts(parser->list, &range, ban, err);
}

bool ban_list_parse(const char *name, const char *text, size_t len, int64_t plain_ms,
                    struct ban_list *out, struct error *err)
{
    static const struct list_format format = { "", take_line };
    struct parser parser = { out, plain_ms };

    *out = (struct ban_list){ 0 };
    return list_file_parse(name, text, len, &format, &parser, err) &&
           (drop_repeats(out, err) || error_prefix(err, "%s: ", name));
}

void ban_list_fini(struct ban_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        free(list->items[i].reason);
    free(list->items);
    *list = (struct ban_list){ 0 };
}

static void write_ip(struct writer *w, const struct ip *ip)
{
    writer_printf(w, ip_is_v4(ip) ? " %s" : " [%s]", ip_text(ip).text);
}

/* Bare, a server would run what follows a semicolon as a command of its own. */
static void write_reason(struct writer *w, const char *reason)
{
    writer_text(w, " \"");
    for (const uint8_t *c = (const uint8_t *)reason; *c; c++) {
        if (*c == '"' || *c == '\\')
            writer_u8(w, '\\');
        writer_u8(w, *c < ' ' || *c == 0x7f ? ' ' : *c);
    }
    writer_u8(w, '"');
}

void ban_list_write(struct writer *w, const struct sanction *ban, int64_t now_ms)
{
    struct span range = span_of_cidr(&ban->range);
    int64_t minutes = (ban->until_ms - now_ms + MINUTE_MS - 1) / MINUTE_MS;

    /* Such as ::/80. It holds no IPv4 address, so it ends before the block that stands for them. */
    if (ip_is_v4(&range.last) && !ip_is_v4(&range.first))
        range.last.bytes[IPV4_PREFIX_BITS / 8 - 1]--;
    writer_text(w, ban->range.bits == IP_BITS ? "ban" : "ban_range");
    write_ip(w, &range.first);
    if (ban->range.bits < IP_BITS)
        write_ip(w, &range.last);
    writer_printf(w, " %" PRId64, ban->until_ms ? MIN(MAX(minutes, 1), MINUTES_MAX) : 0);
    if (ban->reason[0])
        write_reason(w, ban->reason);
    writer_u8(w, '\n');
}
