/*
 * ping's output, by its shape and not by its words. Linux and macOS number their probes, so a gap
 * is a loss. Windows prints one line for each: a reply, or a sentence about why there was none.
 */
#include "netem/fit/ping.h"

#include "base/array.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

enum { SEQUENCE_SPAN = 65536 };
/* Windows waits 4 s for a reply, and then its usual second. */
#define WINDOWS_TIMEOUT_S 5.0

/* One start of ping. A file may hold several. */
struct run {
    size_t start; /* In the probes. */
    size_t replies;
    long first_number;
    double first_stamp;
    size_t first_stamped;
};

struct reading {
    struct line *line;
    struct error *err;
    size_t capacity;
    struct run run;
    bool probing; /* On Windows: between the heading and the statistics. */
};

static bool ends_with(const char *row, const char *end, const char *word)
{
    size_t len = strlen(word);

    return (size_t)(end - row) >= len && strncasecmp(end - len, word, len) == 0;
}

/* The last "=14.2 ms" or "<1ms", whose unit may be in another script. Statistics have "= 14ms". */
static double time_in(const char *row)
{
    double found = PROBE_LOST;

    for (const char *at = row; (at = strpbrk(at, "=<")); at++) {
        double ms;
        const char *unit = line_number(at + 1, &ms);

        if (!unit || ms > LINE_RTT_MAX_MS || ends_with(row, at, "ttl") || ends_with(row, at, "seq"))
            continue;
        unit += strspn(unit, " ");
        if (strncasecmp(unit, "ms", 2) == 0 || !isascii((uint8_t)*unit))
            found = *at == '<' ? ms / 2 : ms;
    }
    return found;
}

/*
 * A time alone is no proof: other logs have "=5ms" too, and a screenshot has it by chance. Windows
 * adds the TTL, or over IPv6 has only the address's colons and the time.
 */
static bool is_windows_reply(const char *row)
{
    size_t colons = 0;
    size_t signs = 0;

    for (const char *at = row; *at; at++) {
        if (iscntrl((uint8_t)*at))
            return false;
        colons += *at == ':';
        signs += *at == '=' || *at == '<';
    }
    return time_in(row) >= 0 && (strcasestr(row, "ttl=") || (colons >= 3 && signs == 1));
}

/* -1 if there is none. */
static long number_in(const char *row)
{
    static const char *const keys[] = { "seq=", "icmp_req=", "icmp_seq " };

    for (size_t i = 0; i < ARRAY_LEN(keys); i++) {
        const char *key = strcasestr(row, keys[i]);
        double number;

        if (key && line_number(key + strlen(keys[i]), &number))
            return (long)fmod(number, SEQUENCE_SPAN);
    }
    return -1;
}

/* The new ones are lost until a reply says otherwise. */
static bool extend(struct reading *reading, size_t count)
{
    struct line *line = reading->line;

    if (count > LINE_PROBES_MAX)
        return error_set(reading->err, "it has more probes than the limit of %d", LINE_PROBES_MAX);
    if (!ARRAY_RESERVE(line->probes, reading->capacity, count))
        return error_no_memory(reading->err);
    while (line->sent < count)
        line->probes[line->sent++] = PROBE_LOST;
    return true;
}

static bool insert_lost_at_start(struct reading *reading, size_t count)
{
    struct line *line = reading->line;
    size_t len = line->sent - reading->run.start;
    double *start;

    if (!extend(reading, line->sent + count))
        return false;
    start = line->probes + reading->run.start;
    memmove(start + count, start, len * sizeof *start);
    for (size_t i = 0; i < count; i++)
        start[i] = PROBE_LOST;
    reading->run.first_number -= (long)count;
    reading->run.first_stamped += count;
    return true;
}

/* `ping -D` puts the time of arrival in front. */
static void note_stamp(struct reading *reading, const char *row, size_t index, double ms)
{
    struct run *run = &reading->run;
    double stamp;

    if (row[0] != '[' || !line_number(row + 1, &stamp) || stamp < 1e9)
        return;
    stamp -= ms / 1000;
    if (run->first_stamp == 0) {
        run->first_stamp = stamp;
        run->first_stamped = index;
    } else if (index > run->first_stamped && stamp > run->first_stamp) {
        reading->line->interval_s =
            (stamp - run->first_stamp) / (double)(index - run->first_stamped);
    }
}

static bool take_numbered(struct reading *reading, const char *row, long number)
{
    struct line *line = reading->line;
    struct run *run = &reading->run;
    long len = (long)(line->sent - run->start);
    double ms = time_in(row);
    long place;
    size_t index;

    if (len == 0)
        run->first_number = number;
    /* Numbers wrap, and replies overtake each other: this is the nearest place that fits. */
    place = len + (int16_t)(uint16_t)(number - run->first_number - len);
    if (place < 0 && !insert_lost_at_start(reading, (size_t)-place))
        return false;
    index = run->start + (size_t)MAX(place, 0);
    if (!extend(reading, index + 1))
        return false;
    if (ms >= 0 && line->probes[index] >= 0) {
        line->duplicates++;
    } else if (ms >= 0) {
        line->probes[index] = ms;
        run->replies++;
        note_stamp(reading, row, index, ms);
    }
    return true;
}

/* "9 packets transmitted, 7 received, 22% packet loss, time 8012ms" has the losses at both ends. */
static bool take_totals(struct reading *reading, const char *row)
{
    const struct run *run = &reading->run;
    double len = (double)(reading->line->sent - run->start);
    double sent;
    double received;
    double ms;
    const char *at = line_number(row + strcspn(row, "0123456789"), &sent);

    if (at)
        at = line_number(at + strcspn(at, "0123456789"), &received);
    if (!at || len == 0)
        return true;
    at = strrchr(row, '%');
    if (sent > 1 && line_number(at + strcspn(at, "0123456789"), &ms) && ms > 0)
        reading->line->interval_s = ms / 1000 / (sent - 1);
    /* Otherwise the log is only a part of that run. */
    if (received != (double)run->replies || sent <= len)
        return true;
    return insert_lost_at_start(reading,
                                (size_t)fmin(sent - len, fmax((double)run->first_number - 1, 0))) &&
           extend(reading, run->start + (size_t)sent);
}

static bool take_unix_row(struct reading *reading, const char *row)
{
    long number = number_in(row);
    bool is_totals = strchr(row, '%') != NULL;

    if (number >= 0)
        return take_numbered(reading, row, number);
    if (is_totals && !take_totals(reading, row))
        return false;
    if (is_totals || strncasecmp(row, "PING", 4) == 0)
        reading->run = (struct run){ .start = reading->line->sent };
    return true;
}

static bool take_windows_row(struct reading *reading, const char *row)
{
    struct line *line = reading->line;
    const char *end = row + strlen(row);
    double ms = time_in(row);

    while (end > row && end[-1] == ' ')
        end--;
    if (ms >= 0) {
        if (!extend(reading, line->sent + 1))
            return false;
        line->probes[line->sent - 1] = ms;
        reading->probing = true;
    } else if (strpbrk(row, "=>")) {
        reading->probing = false;
    } else if (ends_with(row, end, ":")) {
        reading->probing = strpbrk(row, "0123456789") != NULL;
    } else if (reading->probing && end > row && (end[-1] == '.' || !isascii((uint8_t)end[-1]))) {
        return extend(reading, line->sent + 1);
    }
    return true;
}

bool line_read_ping(const char *rows, size_t len, struct line *line, struct error *err)
{
    struct reading reading = { line, err };
    bool is_numbered = false;
    bool has_reply = false;

    ROW_EACH (row, rows, len) {
        is_numbered |= number_in(row) >= 0;
        has_reply |= is_windows_reply(row);
    }
    if (!is_numbered && !has_reply)
        return true;
    line->interval_s = 1;
    line->timeout_s = is_numbered ? 0 : WINDOWS_TIMEOUT_S;
    ROW_EACH (row, rows, len)
        if (!(is_numbered ? take_unix_row : take_windows_row)(&reading, row + strspn(row, " ")))
            return false;
    return true;
}
