#include "base/text.h"

#include <ctype.h>
#include <string.h>

enum { CODE_MAX = 0x10ffff, REPLACEMENT = 0xfffd };
enum quoting { QUOTE_NONE, QUOTE_TEXT, QUOTE_JSON };

static bool is_continuation(char byte)
{
    return ((uint8_t)byte & 0xc0) == 0x80;
}

size_t utf8_decode(const char *text, size_t len, uint32_t *code)
{
    static const uint32_t smallest[] = { 0, 0, 0x80, 0x800, 0x10000 };
    uint8_t lead = len ? (uint8_t)text[0] : 0xff;
    size_t n = lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : 2;

    *code = lead;
    if (lead < 0x80)
        return 1;
    if (lead < 0xc0 || lead > 0xf4 || n > len)
        return 0;
    *code = lead & (0x7fu >> n);
    for (size_t i = 1; i < n; i++) {
        if (!is_continuation(text[i]))
            return 0;
        *code = *code << 6 | ((uint8_t)text[i] & 0x3fu);
    }
    if (*code < smallest[n] || *code > CODE_MAX || (*code >= 0xd800 && *code <= 0xdfff))
        return 0;
    return n;
}

size_t utf8_write(uint32_t code, char out[4])
{
    static const uint8_t lead[] = { 0, 0, 0xc0, 0xe0, 0xf0 };
    size_t n = code < 0x80 ? 1 : code < 0x800 ? 2 : code < 0x10000 ? 3 : 4;

    for (size_t i = n - 1; i > 0; i--) {
        out[i] = (char)(0x80 | (code & 0x3f));
        code >>= 6;
    }
    out[0] = (char)(lead[n] | code);
    return n;
}

bool utf8_valid(const char *text, size_t len)
{
    uint32_t code;

    for (size_t pos = 0, n; pos < len; pos += n) {
        n = utf8_decode(text + pos, len - pos, &code);
        if (n == 0)
            return false;
    }
    return true;
}

size_t utf8_cut(const char *text, size_t len, size_t max)
{
    if (len <= max)
        return len;
    for (size_t back = 0; back < 4 && back <= max; back++)
        if (!is_continuation(text[max - back]))
            return max - back;
    return max;
}

bool text_copy(char *out, size_t size, const char *text)
{
    size_t len = strlen(text);
    size_t kept = utf8_cut(text, len, size - 1);

    memmove(out, text, kept);
    out[kept] = 0;
    return kept == len;
}

char *text_trim(char *text)
{
    size_t len;

    while (isspace((unsigned char)*text))
        text++;
    len = strlen(text);
    while (len > 0 && isspace((unsigned char)text[len - 1]))
        text[--len] = 0;
    return text;
}

const char *text_skip_bom(const char *text, size_t *len)
{
    if (*len < 3 || memcmp(text, "\xef\xbb\xbf", 3) != 0)
        return text;
    *len -= 3;
    return text + 3;
}

static bool acts_on_display(uint32_t code)
{
    return code < 0x20 || (code >= 0x7f && code <= 0x9f) || code == 0x061c || code == 0x200e ||
           code == 0x200f || (code >= 0x2028 && code <= 0x202e) ||
           (code >= 0x2066 && code <= 0x2069);
}

static void escape(struct writer *w, const char *text, size_t len, enum quoting quoting)
{
    for (size_t pos = 0, n; pos < len && !w->full; pos += n ? n : 1) {
        uint32_t code;

        n = utf8_decode(text + pos, len - pos, &code);
        if (n == 0 && quoting == QUOTE_JSON)
            writer_printf(w, "\\u%04x", REPLACEMENT);
        else if (n == 0)
            writer_printf(w, "\\x%02x", (uint8_t)text[pos]);
        else if (code == '\n' || code == '\r' || code == '\t')
            writer_text(w, code == '\n' ? "\\n" : code == '\r' ? "\\r" : "\\t");
        else if (acts_on_display(code) && (n > 1 || quoting == QUOTE_JSON))
            writer_printf(w, "\\u%04x", code);
        else if (acts_on_display(code))
            writer_printf(w, "\\x%02x", code);
        else if (quoting != QUOTE_NONE && (code == '"' || code == '\\'))
            writer_printf(w, "\\%c", (char)code);
        else
            writer_bytes(w, text + pos, n);
    }
}

void text_defuse(char *out, size_t size, const char *text, size_t len)
{
    struct writer w = writer_of(out, size - 1);

    escape(&w, text, len, QUOTE_NONE);
    out[w.len] = 0;
}

void text_quote(struct writer *w, const char *text, size_t len)
{
    writer_u8(w, '"');
    escape(w, text, len, QUOTE_TEXT);
    writer_u8(w, '"');
}

void text_quote_json(struct writer *w, const char *text, size_t len)
{
    writer_u8(w, '"');
    escape(w, text, len, QUOTE_JSON);
    writer_u8(w, '"');
}
