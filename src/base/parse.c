#include "base/parse.h"

#include "base/writer.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>
#include <strings.h>

enum { NEAREST_MAX_LEN = 64 };
/* Leaves room to add a duration to a clock reading. */
#define QUANTITY_MAX 4e18

bool parse_number(const char *text, uint64_t min, uint64_t max, uint64_t *out, struct error *err)
{
    bool ok = *text != 0;

    *out = 0;
    for (const char *c = text; ok && *c; c++)
        ok = isdigit((unsigned char)*c) && !__builtin_mul_overflow(*out, 10, out) &&
             !__builtin_add_overflow(*out, *c - '0', out);
    if (!ok || *out < min || *out > max)
        return error_set(err, "\"%.100s\" is not a whole number from %" PRIu64 " to %" PRIu64, text,
                         min, max);
    return true;
}

/* Not strtod(), which takes hex, "inf" and the locale's comma. Returns NULL if there is no digit.
 */
static const char *read_decimal(const char *text, double *digits, double *divisor)
{
    bool fraction = false;
    bool any = false;

    *digits = 0;
    *divisor = 1;
    for (; isdigit((unsigned char)*text) || (*text == '.' && !fraction); text++) {
        if (*text == '.') {
            fraction = true;
            continue;
        }
        any = true;
        *digits = *digits * 10 + (*text - '0');
        *divisor *= fraction ? 10 : 1;
    }
    return any ? text : NULL;
}

bool parse_quantity(const char *text, const struct unit units[], size_t count, const char *hint,
                    double *out, struct error *err)
{
    double digits;
    double divisor;
    const char *unit = read_decimal(text + strspn(text, " \t"), &digits, &divisor);
    size_t len;

    *out = 0;
    if (!unit)
        return error_set(err, "\"%.100s\" is not a number of 0 or more (%s)", text, hint);
    unit += strspn(unit, " \t");
    len = strlen(unit);
    while (len > 0 && isblank((unsigned char)unit[len - 1]))
        len--;
    for (size_t i = 0; i < count; i++) {
        if (strlen(units[i].name) != len || strncasecmp(unit, units[i].name, len) != 0)
            continue;
        *out = digits * units[i].factor / divisor;
        return *out <= QUANTITY_MAX || error_set(err, "\"%.100s\" is too large", text);
    }
    return error_set(err, "\"%.100s\" has %s unit (%s)", text, len ? "an unknown" : "no", hint);
}

static bool parse_whole_quantity(const char *text, const struct unit units[], size_t count,
                                 const char *hint, uint64_t *out, struct error *err)
{
    double value;
    bool ok = parse_quantity(text, units, count, hint, &value, err);

    *out = ok ? (uint64_t)__builtin_round(value) : 0;
    return ok;
}

bool parse_duration(const char *text, uint64_t bare_unit_ns, uint64_t *ns, struct error *err)
{
    const struct unit units[] = {
        { "", (double)bare_unit_ns },
        { "us", 1e3 },
        { "\xc2\xb5s", 1e3 },
        { "ms", 1e6 },
        { "s", 1e9 },
        { "m", 60e9 },
        { "min", 60e9 },
        { "h", 3600e9 },
        { "d", 86400e9 },
    };

    return parse_whole_quantity(text, units, ARRAY_LEN(units), "use us, ms, s, m or h", ns, err);
}

bool parse_bytes(const char *text, uint64_t *bytes, struct error *err)
{
    static const struct unit units[] = {
        { "", 1 },        { "b", 1 },         { "kb", 1e3 },      { "mb", 1e6 },
        { "gb", 1e9 },    { "k", 1 << 10 },   { "kib", 1 << 10 }, { "m", 1 << 20 },
        { "g", 1 << 30 }, { "mib", 1 << 20 }, { "gib", 1 << 30 },
    };

    return parse_whole_quantity(text, units, ARRAY_LEN(units), "use KiB, MiB or GiB", bytes, err);
}

bool parse_choice(const char *text, const char *const names[], size_t count, size_t *index,
                  struct error *err)
{
    char list[256];
    struct writer w = writer_of(list, sizeof list);

    for (*index = 0; *index < count; ++*index)
        if (strcasecmp(text, names[*index]) == 0)
            return true;
    *index = 0;
    for (size_t i = 0; i < count; i++)
        writer_printf(&w, "%s%s", i == 0 ? "" : i + 1 == count ? " or " : ", ", names[i]);
    return error_set(err, "\"%.100s\" is not known (use %s)", text, writer_finish(&w));
}

static size_t edit_distance(const char *a, const char *b, size_t b_len)
{
    size_t row[NEAREST_MAX_LEN + 1];

    for (size_t j = 0; j <= b_len; j++)
        row[j] = j;
    for (; *a; a++) {
        size_t diagonal = row[0]++;

        for (size_t j = 1; j <= b_len; j++) {
            bool differs = tolower((unsigned char)*a) != tolower((unsigned char)b[j - 1]);
            size_t best = MIN(diagonal + differs, MIN(row[j], row[j - 1]) + 1);

            diagonal = row[j];
            row[j] = best;
        }
    }
    return row[b_len];
}

void nearest_offer(struct nearest *nearest, const char *known)
{
    size_t len = strlen(nearest->typed);
    size_t distance;

    if (len > NEAREST_MAX_LEN)
        return;
    distance = edit_distance(known, nearest->typed, len);
    if (distance <= MAX(2, MAX(len, strlen(known)) / 2) &&
        (!nearest->best || distance < nearest->distance)) {
        nearest->best = known;
        nearest->distance = distance;
    }
}
