/* The one way to read untrusted bytes. A read that does not fit fails and consumes nothing. */
#pragma once

#include "base/common.h"

struct reader {
    const uint8_t *data;
    size_t len;
    size_t pos;
};

struct reader reader_of(const void *data, size_t len);
size_t reader_left(const struct reader *r);

/* What comes out points into the reader's data. */
bool reader_take(struct reader *r, size_t n, const uint8_t **out);
/* Takes n bytes off the end. */
bool reader_take_last(struct reader *r, size_t n, const uint8_t **out);
/* Takes all that is left, and returns its length. */
size_t reader_rest(struct reader *r, const uint8_t **out);
/* The next n bytes, as a reader of their own. */
bool reader_part(struct reader *r, size_t n, struct reader *out);
/* What precedes the next `end`, which is consumed too. Fails if there is none. */
bool reader_until(struct reader *r, uint8_t end, struct reader *out);
bool reader_string(struct reader *r, const char **out);
bool reader_skip(struct reader *r, size_t n);
/* Consumes these bytes if they come next. */
bool reader_match(struct reader *r, const void *bytes, size_t n);

bool reader_peek(const struct reader *r, uint8_t *out);
bool reader_u8(struct reader *r, uint8_t *out);
bool reader_be16(struct reader *r, uint16_t *out);
bool reader_be32(struct reader *r, uint32_t *out);
bool reader_le16(struct reader *r, uint16_t *out);
bool reader_le32(struct reader *r, uint32_t *out);
