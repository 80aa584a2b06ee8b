#include "base/reader.h"

#include <string.h>

struct reader reader_of(const void *data, size_t len)
{
    /* Never NULL, so that an empty reader needs no special case. */
    return (struct reader){ .data = data ? data : "", .len = data ? len : 0 };
}

size_t reader_left(const struct reader *r)
{
    return r->len - r->pos;
}

bool reader_take(struct reader *r, size_t n, const uint8_t **out)
{
    *out = NULL;
    if (n > reader_left(r))
        return false;
    *out = r->data + r->pos;
    r->pos += n;
    return true;
}

bool reader_take_last(struct reader *r, size_t n, const uint8_t **out)
{
    *out = NULL;
    if (n > reader_left(r))
        return false;
    r->len -= n;
    *out = r->data + r->len;
    return true;
}

size_t reader_rest(struct reader *r, const uint8_t **out)
{
    size_t n = reader_left(r);

    reader_take(r, n, out);
    return n;
}

bool reader_part(struct reader *r, size_t n, struct reader *out)
{
    const uint8_t *bytes;
    bool ok = reader_take(r, n, &bytes);

    *out = reader_of(bytes, n);
    return ok;
}

bool reader_until(struct reader *r, uint8_t end, struct reader *out)
{
    const uint8_t *start = r->data + r->pos;
    const uint8_t *found = memchr(start, end, reader_left(r));

    *out = reader_of(NULL, 0);
    return found && reader_part(r, (size_t)(found - start), out) && reader_skip(r, 1);
}

bool reader_string(struct reader *r, const char **out)
{
    struct reader text;
    bool ok = reader_until(r, 0, &text);

    *out = (const char *)text.data;
    return ok;
}

bool reader_skip(struct reader *r, size_t n)
{
    const uint8_t *ignored;

    return reader_take(r, n, &ignored);
}

bool reader_match(struct reader *r, const void *bytes, size_t n)
{
    return n <= reader_left(r) && memcmp(r->data + r->pos, bytes, n) == 0 && reader_skip(r, n);
}

bool reader_peek(const struct reader *r, uint8_t *out)
{
    *out = reader_left(r) ? r->data[r->pos] : 0;
    return reader_left(r) > 0;
}

bool reader_u8(struct reader *r, uint8_t *out)
{
    return reader_peek(r, out) && reader_skip(r, 1);
}

bool reader_be16(struct reader *r, uint16_t *out)
{
    const uint8_t *b;
    bool ok = reader_take(r, 2, &b);

    *out = (uint16_t)(ok ? b[0] << 8 | b[1] : 0);
    return ok;
}

bool reader_be32(struct reader *r, uint32_t *out)
{
    const uint8_t *b;
    bool ok = reader_take(r, 4, &b);

    *out = ok ? (uint32_t)b[0] << 24 | (uint32_t)b[1] << 16 | (uint32_t)b[2] << 8 | b[3] : 0;
    return ok;
}

bool reader_le16(struct reader *r, uint16_t *out)
{
    bool ok = reader_be16(r, out);

    *out = __builtin_bswap16(*out);
    return ok;
}

bool reader_le32(struct reader *r, uint32_t *out)
{
    bool ok = reader_be32(r, out);

    *out = __builtin_bswap32(*out);
    return ok;
}
