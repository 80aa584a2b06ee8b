#include "options/toml/scanner.h"

#include "base/text.h"
#include "base/writer.h"

#include <ctype.h>
#include <string.h>

enum { UNICODE_LAST = 0x10ffff, SURROGATE_FIRST = 0xd800, SURROGATE_LAST = 0xdfff };

char scan_peek(const struct scanner *s, size_t ahead)
{
    struct reader rest = s->input;
    uint8_t byte;

    return (char)(reader_skip(&rest, ahead) && reader_peek(&rest, &byte) ? byte : 0);
}

void scan_skip(struct scanner *s, size_t count)
{
    uint8_t byte;

    for (; count > 0 && reader_u8(&s->input, &byte); count--) {
        bool continues_character = (byte & 0xc0) == 0x80;

        if (byte == '\n')
            s->place = (struct toml_place){ s->place.line + 1, 1 };
        else if (!continues_character)
            s->place.column++;
    }
}

/* The length of the next character, or 0 if there is none or it is not UTF-8. */
static size_t peek_character(const struct scanner *s, uint32_t *code)
{
    struct reader rest = s->input;
    const uint8_t *bytes;
    size_t left = reader_rest(&rest, &bytes);

    return left ? utf8_decode((const char *)bytes, left, code) : 0;
}

bool scan_match(struct scanner *s, const char *text)
{
    struct reader rest = s->input;

    if (!reader_match(&rest, text, strlen(text)))
        return false;
    scan_skip(s, strlen(text));
    return true;
}

bool scan_newline(struct scanner *s)
{
    return scan_match(s, "\n") || scan_match(s, "\r\n");
}

void scan_blanks(struct scanner *s)
{
    while (scan_peek(s, 0) == ' ' || scan_peek(s, 0) == '\t')
        scan_skip(s, 1);
}

static bool at_line_end(const struct scanner *s)
{
    return strchr("\r\n", scan_peek(s, 0)) != NULL;
}

void scan_comment(struct scanner *s)
{
    scan_blanks(s);
    if (scan_peek(s, 0) == '#')
        while (!at_line_end(s))
            scan_skip(s, 1);
}

bool scan_check_characters(struct scanner *s)
{
    const struct scanner start = *s;

    if (scan_match(s, "\xff\xfe") || scan_match(s, "\xfe\xff"))
        return scan_fault_at(s, start.place,
                             error_set(s->err, "the file is UTF-16 (save it as UTF-8)"));
    while (reader_left(&s->input) > 0) {
        uint32_t code;
        size_t len = peek_character(s, &code);

        if (len == 0)
            return error_set(s->err, "byte 0x%02x is not UTF-8 (save the file as UTF-8)",
                             (uint8_t)scan_peek(s, 0));
        if (code == '\r' && scan_peek(s, 1) != '\n')
            return error_set(s->err, "a carriage return stands alone (end lines with LF or CRLF)");
        if ((code < ' ' && code != '\t' && code != '\n' && code != '\r') || code == 0x7f)
            return error_set(s->err,
                             "control character U+%04X is not allowed (save the file as UTF-8 "
                             "text; in a string, write \\u%04X)",
                             code, code);
        scan_skip(s, len);
    }
    *s = start;
    return true;
}

bool scan_expected(struct scanner *s, const char *what)
{
    uint32_t code;

    if (peek_character(s, &code) == 0)
        return error_set(s->err, "expected %s, found the end of the file", what);
    if (at_line_end(s))
        return error_set(s->err, "expected %s, found the end of the line", what);
    /* Curly quotes and no-break spaces look like the real thing, so they go by number. */
    if (code > 0x7f)
        return error_set(s->err, "expected %s, found U+%04X (use plain quotes and spaces)", what,
                         code);
    return error_set(s->err, "expected %s, found '%c'", what, (char)code);
}

bool scan_fault_at(struct scanner *s, struct toml_place place, bool failure)
{
    s->place = place;
    return failure;
}

static struct writer begin_token(const struct scanner *s)
{
    return writer_of(s->token, s->input.len + 1);
}

static void end_token(struct scanner *s, struct writer *w)
{
    s->token_len = w->len;
    writer_finish(w);
}

static void keep_byte(struct scanner *s, struct writer *w)
{
    writer_u8(w, (uint8_t)scan_peek(s, 0));
    scan_skip(s, 1);
}

void scan_word(struct scanner *s, const char *characters)
{
    struct writer w = begin_token(s);

    while (scan_peek(s, 0) && strchr(characters, scan_peek(s, 0)))
        keep_byte(s, &w);
    end_token(s, &w);
}

static bool read_code_point(struct scanner *s, struct writer *w, size_t digits)
{
    uint32_t code = 0;
    char bytes[4];

    for (size_t i = 0; i < digits; i++) {
        int digit = tolower((uint8_t)scan_peek(s, 2 + i));

        if (!isxdigit(digit))
            return error_set(s->err, "\\%c needs %zu hex digits", scan_peek(s, 1), digits);
        code = code << 4 | (uint32_t)(isdigit(digit) ? digit - '0' : digit - 'a' + 10);
    }
    if (code > UNICODE_LAST || (code >= SURROGATE_FIRST && code <= SURROGATE_LAST))
        return error_set(s->err, "U+%04X is not a Unicode character", code);
    writer_bytes(w, bytes, utf8_write(code, bytes));
    scan_skip(s, 2 + digits);
    return true;
}

/* A backslash that ends its line takes all the white space after it along. */
static bool skip_line_break(struct scanner *s)
{
    struct scanner ahead = *s;

    scan_skip(&ahead, 1);
    scan_blanks(&ahead);
    if (!scan_newline(&ahead))
        return false;
    do
        scan_blanks(&ahead);
    while (scan_newline(&ahead));
    *s = ahead;
    return true;
}

static bool read_escape(struct scanner *s, struct writer *w, bool spans_lines)
{
    static const char letters[] = "btnfr\"\\";
    static const char meanings[] = "\b\t\n\f\r\"\\";
    char letter = scan_peek(s, 1);
    const char *known = letter ? strchr(letters, letter) : NULL;

    if (letter == 'u' || letter == 'U')
        return read_code_point(s, w, letter == 'u' ? 4 : 8);
    if (!known)
        return (spans_lines && skip_line_break(s)) ||
               error_set(s->err, "unknown escape (write a backslash as \\\\, or put the string in "
                                 "'single quotes')");
    writer_u8(w, (uint8_t)meanings[known - letters]);
    scan_skip(s, 2);
    return true;
}

bool scan_string(struct scanner *s, bool may_span_lines)
{
    const struct toml_place start = s->place;
    const char quote = scan_peek(s, 0);
    const char *triple = quote == '"' ? "\"\"\"" : "'''";
    bool spans_lines = may_span_lines && scan_match(s, triple);
    const char *closing = spans_lines ? triple : triple + 2;
    struct writer w = begin_token(s);

    if (spans_lines)
        scan_newline(s);
    else
        scan_skip(s, 1);
    while (!scan_match(s, closing)) {
        if (spans_lines && scan_newline(s))
            writer_u8(&w, '\n');
        else if (at_line_end(s))
            return scan_fault_at(
                s, start, error_set(s->err, "this string is not closed (end it with %s)", closing));
        else if (quote != '"' || scan_peek(s, 0) != '\\')
            keep_byte(s, &w);
        else if (!read_escape(s, &w, spans_lines))
            return false;
    }
    /* Up to two quotes may stand right before the closing three. */
    for (int i = 0; spans_lines && i < 2 && scan_peek(s, 0) == quote; i++)
        keep_byte(s, &w);
    end_token(s, &w);
    return true;
}
