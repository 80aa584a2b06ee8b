#include "base/json_writer.h"

#include "base/text.h"

#include <inttypes.h>
#include <string.h>

void json_write_key(struct writer *w, const char *key)
{
    /* No value ends in an opening bracket, so the last byte tells whether this is the first. */
    if (w->len && w->data[w->len - 1] != '{' && w->data[w->len - 1] != '[')
        writer_u8(w, ',');
    if (key) {
        writer_u8(w, '"');
        writer_text(w, key);
        writer_text(w, "\":");
    }
}

static void write_word(struct writer *w, const char *key, const char *word)
{
    json_write_key(w, key);
    writer_text(w, word);
}

void json_write_begin(struct writer *w)
{
    writer_u8(w, '{');
}

void json_write_object(struct writer *w, const char *key)
{
    write_word(w, key, "{");
}

void json_write_end(struct writer *w)
{
    writer_u8(w, '}');
}

void json_write_array(struct writer *w, const char *key)
{
    write_word(w, key, "[");
}

void json_write_array_end(struct writer *w)
{
    writer_u8(w, ']');
}

void json_write_text(struct writer *w, const char *key, const char *text)
{
    write_word(w, key, text ? "" : "null");
    if (text)
        text_quote_json(w, text, strlen(text));
}

void json_write_addr(struct writer *w, const char *key, const struct addr *addr)
{
    json_write_text(w, key, addr_text(addr).text);
}

void json_write_flag(struct writer *w, const char *key, bool flag)
{
    write_word(w, key, flag ? "true" : "false");
}

void json_write_count(struct writer *w, const char *key, uint64_t count)
{
    json_write_key(w, key);
    writer_decimal(w, count);
}

void json_write_int(struct writer *w, const char *key, int64_t value)
{
    write_word(w, key, value < 0 ? "-" : "");
    writer_decimal(w, value < 0 ? -(uint64_t)value : (uint64_t)value);
}

void json_write_fixed(struct writer *w, const char *key, uint64_t value, int decimals)
{
    uint64_t unit = 1;

    for (int i = 0; i < decimals; i++)
        unit *= 10;
    json_write_count(w, key, value / unit);
    writer_printf(w, ".%0*" PRIu64, decimals, value % unit);
}
