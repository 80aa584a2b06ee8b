#include "games/ddnet/rules/fold_pattern.h"

#include "base/text.h"
#include "games/ddnet/rules/fold.h"

#include <string.h>

/* A range may be an alphabet. Wider ones are of scripts that folding leaves much as they are. */
enum { ASCII_END = 0x80, RANGE_FOLDED_MAX = 1024 };

struct scan {
    struct writer *w;
    const char *rest;
    bool is_quoted; /* Between \Q and \E. */
};

static bool take(struct scan *scan, const char *text)
{
    if (strncmp(scan->rest, text, strlen(text)) != 0)
        return false;
    scan->rest += strlen(text);
    return true;
}

static bool copy(struct scan *scan, const char *text)
{
    bool is_there = take(scan, text);

    if (is_there)
        writer_text(scan->w, text);
    return is_there;
}

static uint32_t take_character(struct scan *scan)
{
    uint32_t code = 0;
    size_t len = utf8_decode(scan->rest, strnlen(scan->rest, 4), &code);

    scan->rest += *scan->rest ? MAX(len, 1) : 0;
    return code;
}

static bool is_wide(char byte)
{
    return (uint8_t)byte >= ASCII_END;
}

/* Copies one piece of ASCII. False before any other character, whose backslash it drops. */
static bool copy_ascii(struct scan *scan)
{
    if (copy(scan, "\\E")) {
        scan->is_quoted = false;
    } else if (!scan->is_quoted && copy(scan, "\\Q")) {
        scan->is_quoted = true;
    } else {
        if (!scan->is_quoted && take(scan, "\\") && !is_wide(*scan->rest))
            writer_u8(scan->w, '\\');
        if (is_wide(*scan->rest))
            return false;
        if (*scan->rest)
            writer_u8(scan->w, (uint8_t)*scan->rest++);
    }
    return true;
}

/* In a group unless it stays one character, since a quantifier may follow. */
static void fold_literal(struct scan *scan)
{
    uint32_t codes[FOLD_CHARACTER_MAX];
    size_t count = fold_character(take_character(scan), codes);

    writer_text(scan->w, scan->is_quoted ? "\\E" : "");
    writer_text(scan->w, count == 1 ? "" : "(?:");
    for (size_t i = 0; i < count; i++)
        writer_printf(scan->w, "\\x{%x}", codes[i]);
    writer_text(scan->w, count == 1 ? "" : ")");
    writer_text(scan->w, scan->is_quoted ? "\\Q" : "");
}

/* A class keeps its members, and gains what they fold into. */
static void fold_members(struct scan *scan)
{
    const char *start = scan->rest;
    uint32_t first = take_character(scan);
    uint32_t last = first;

    if (!scan->is_quoted && scan->rest[0] == '-' && is_wide(scan->rest[1]) && take(scan, "-"))
        last = take_character(scan);
    writer_bytes(scan->w, start, (size_t)(scan->rest - start));
    /* What is added would become the start of a range whose end is written in ASCII. */
    if (scan->is_quoted || (first == last && scan->rest[0] == '-' && scan->rest[1] != ']'))
        return;
    for (uint32_t code = first; code <= last && last - first < RANGE_FOLDED_MAX; code++) {
        uint32_t codes[FOLD_CHARACTER_MAX];

        if (fold_character(code, codes) == 1 && (codes[0] < first || codes[0] > last))
            writer_printf(scan->w, "\\x{%x}-\\x{%x}", codes[0], codes[0]);
    }
}

static void fold_class(struct scan *scan)
{
    copy(scan, "^");
    copy(scan, "]");
    while (*scan->rest && (scan->is_quoted || !copy(scan, "]"))) {
        size_t len = strspn(scan->rest, "[:^abcdefghijklmnopqrstuvwxyz");

        if (len > 2 && strncmp(scan->rest, "[:", 2) == 0 &&
            strncmp(scan->rest + len - 1, ":]", 2) == 0) {
            writer_bytes(scan->w, scan->rest, len + 1);
            scan->rest += len + 1;
        } else if (!copy_ascii(scan)) {
            fold_members(scan);
        }
    }
}

void fold_pattern(struct writer *w, const char *pattern)
{
    struct scan scan = { .w = w, .rest = pattern };

    while (*scan.rest) {
        if (!scan.is_quoted && copy(&scan, "["))
            fold_class(&scan);
        else if (!copy_ascii(&scan))
            fold_literal(&scan);
    }
}
