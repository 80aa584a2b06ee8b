/* What every unit test includes. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#define assert_contains(text, part) test_assert_contains((text), (part), __FILE__, __LINE__)

void test_assert_contains(const char *text, const char *part, const char *file, int line);
/* A whole file under tests/data, with a NUL after it. The caller frees it. */
char *test_data_read(const char *name, size_t *len);
/* Decodes hex digits up to the first other character. Returns the number of bytes. */
size_t test_unhex(const char *hex, uint8_t *out, size_t size);
