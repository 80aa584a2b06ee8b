#include "options/toml/scalar.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define DECIMAL_DIGITS "0123456789"
#define WORD_CHARACTERS DECIMAL_DIGITS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_+-."

static bool take_one_of(struct reader *r, const char *characters)
{
    uint8_t byte;

    return reader_peek(r, &byte) && strchr(characters, byte) && reader_skip(r, 1);
}

/* One digit or more, with single underscores between them. */
static bool take_digits(struct reader *r, const char *digits)
{
    do {
        if (!take_one_of(r, digits))
            return false;
        while (take_one_of(r, digits))
            continue;
    } while (take_one_of(r, "_"));
    return true;
}

/* Returns the number's base, or 0 if the word is no number. */
static int classify_number(struct reader word, enum toml_type *type)
{
    static const struct {
        const char *prefix;
        const char *digits;
        int base;
    } bases[] = {
        { "0x", DECIMAL_DIGITS "abcdefABCDEF", 16 },
        { "0o", "01234567", 8 },
        { "0b", "01", 2 },
    };
    bool ok;

    *type = TOML_INTEGER;
    for (size_t i = 0; i < ARRAY_LEN(bases); i++)
        if (reader_match(&word, bases[i].prefix, 2))
            return take_digits(&word, bases[i].digits) && !reader_left(&word) ? bases[i].base : 0;
    take_one_of(&word, "+-");
    if (reader_match(&word, "inf", 3) || reader_match(&word, "nan", 3)) {
        *type = TOML_FLOAT;
        return reader_left(&word) ? 0 : 10;
    }
    ok = take_one_of(&word, "0") || take_digits(&word, DECIMAL_DIGITS);
    if (ok && take_one_of(&word, ".")) {
        *type = TOML_FLOAT;
        ok = take_digits(&word, DECIMAL_DIGITS);
    }
    if (ok && take_one_of(&word, "eE")) {
        *type = TOML_FLOAT;
        take_one_of(&word, "+-");
        ok = take_digits(&word, DECIMAL_DIGITS);
    }
    return ok && !reader_left(&word) ? 10 : 0;
}

static void remove_underscores(char *text)
{
    size_t kept = 0;

    for (size_t i = 0; text[i]; i++)
        if (text[i] != '_')
            text[kept++] = text[i];
    text[kept] = 0;
}

static bool read_number(struct scanner *s, struct toml_value *value)
{
    int base = classify_number(reader_of(s->token, s->token_len), &value->type);

    /* The word is not quoted back: it may be a secret that lacks only its quotes. */
    if (base == 0)
        return error_set(s->err, "this is not a number, true or false (text needs \"quotes\")");
    remove_underscores(s->token);
    errno = 0;
    if (value->type == TOML_FLOAT)
        value->real = strtod(s->token, NULL);
    else
        value->integer = strtoll(base == 10 ? s->token : &s->token[2], NULL, base);
    if (errno == ERANGE && (value->type == TOML_INTEGER || isinf(value->real)))
        return error_set(s->err, "this number does not fit in 64 bits (put it in \"quotes\")");
    return true;
}

/* Whether what comes next has this shape, in which 0 stands for any digit. */
static bool comes_next(const struct scanner *s, const char *shape)
{
    for (size_t i = 0; shape[i]; i++)
        if (shape[i] == '0' ? !isdigit((uint8_t)scan_peek(s, i)) : scan_peek(s, i) != shape[i])
            return false;
    return true;
}

/* Consumes digits that are known to be there, and the separator after them if `then` is 1. */
static unsigned take_field(struct scanner *s, size_t digits, size_t then)
{
    unsigned number = 0;

    for (size_t i = 0; i < digits; i++)
        number = number * 10 + (unsigned)(scan_peek(s, i) - '0');
    scan_skip(s, digits + then);
    return number;
}

static bool take_date(struct scanner *s)
{
    static const unsigned month_days[] = { 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31 };
    unsigned year = take_field(s, 4, 1);
    unsigned month = take_field(s, 2, 1);
    unsigned day = take_field(s, 2, 0);
    bool leap = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);

    return month >= 1 && month <= 12 && day >= 1 &&
           day <= month_days[month - 1] + (month == 2 && leap);
}

static bool take_hours_and_minutes(struct scanner *s)
{
    return comes_next(s, "00:00") && take_field(s, 2, 1) < 24 && take_field(s, 2, 0) < 60;
}

static bool take_time(struct scanner *s)
{
    if (!take_hours_and_minutes(s) || !scan_match(s, ":") || !comes_next(s, "00") ||
        take_field(s, 2, 0) > 60)
        return false;
    if (!scan_match(s, "."))
        return true;
    scan_word(s, DECIMAL_DIGITS);
    return s->token_len > 0;
}

static bool take_moment(struct scanner *s, enum toml_type *type)
{
    *type = TOML_LOCAL_TIME;
    if (!comes_next(s, "0000-00-00"))
        return take_time(s);
    *type = TOML_LOCAL_DATE;
    if (!take_date(s))
        return false;
    if (!comes_next(s, "T") && !comes_next(s, "t") && !comes_next(s, " 0"))
        return true;
    scan_skip(s, 1);
    if (!take_time(s))
        return false;
    *type = TOML_DATE_TIME;
    if (scan_match(s, "+") || scan_match(s, "-"))
        return take_hours_and_minutes(s);
    if (!scan_match(s, "Z") && !scan_match(s, "z"))
        *type = TOML_LOCAL_DATE_TIME;
    return true;
}

static bool read_moment(struct scanner *s, struct toml_value *value)
{
    struct reader start = s->input;
    const uint8_t *text;
    enum toml_type type;
    size_t len;

    if (!take_moment(s, &type))
        return error_set(s->err, "this is not a date or time (such as 2026-01-31T23:59:00Z)");
    len = reader_left(&start) - reader_left(&s->input);
    if (!reader_take(&start, len, &text) || !toml_set_text(value, (const char *)text, len))
        return error_no_memory(s->err);
    value->type = type;
    return true;
}

bool scan_scalar(struct scanner *s, struct toml_value *value)
{
    if (comes_next(s, "0000-00-00") || comes_next(s, "00:"))
        return read_moment(s, value) || scan_fault_at(s, value->place, false);
    scan_word(s, WORD_CHARACTERS);
    if (s->token_len == 0)
        return scan_expected(s, "a value");
    value->type = TOML_BOOLEAN;
    value->boolean = strcmp(s->token, "true") == 0;
    return value->boolean || strcmp(s->token, "false") == 0 || read_number(s, value) ||
           scan_fault_at(s, value->place, false);
}
