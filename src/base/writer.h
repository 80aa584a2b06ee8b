/*
 * The one way to fill a buffer. What does not fit is left out whole and sets `full`, as does all
 * that follows it, so one check after the last write is enough.
 */
#pragma once

#include "base/common.h"

struct writer {
    uint8_t *data;
    size_t size;
    size_t len;
    bool full;
};

struct writer writer_of(void *buffer, size_t size);
size_t writer_left(const struct writer *w);

void writer_bytes(struct writer *w, const void *bytes, size_t n);
void writer_u8(struct writer *w, uint8_t value);
void writer_be16(struct writer *w, uint16_t value);
void writer_be32(struct writer *w, uint32_t value);
void writer_le16(struct writer *w, uint16_t value);
void writer_le32(struct writer *w, uint32_t value);

/* None of these writes a NUL. */
void writer_text(struct writer *w, const char *text);
void writer_decimal(struct writer *w, uint64_t value);
void writer_hex(struct writer *w, const void *bytes, size_t n);
void writer_printf(struct writer *w, const char *format, ...) PRINTF_LIKE(2);

/* Ends the buffer with a NUL, over the last byte if need be, and returns it. Size must not be 0. */
const char *writer_finish(struct writer *w);
