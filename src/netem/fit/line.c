#include "netem/fit/line.h"

#include "netem/fit/mtr.h"
#include "netem/fit/ping.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { DIGITS_MAX = 18, NOT_ASCII = 0x80 };

const char *line_number(const char *text, double *value)
{
    const char *at = text;

    for (*value = 0; isdigit((uint8_t)*at) && at - text < DIGITS_MAX; at++)
        *value = *value * 10 + (*at - '0');
    if (at == text || isdigit((uint8_t)*at))
        return NULL;
    if ((*at == '.' || *at == ',') && isdigit((uint8_t)at[1]))
        for (int place = 1; isdigit((uint8_t) * ++at); place++)
            *value += (*at - '0') * pow(10, -place);
    return at;
}

/* PowerShell saves UTF-16. Words are never read, so only ASCII has to survive, as in any code page.
 */
static size_t narrow(uint8_t *text, size_t len)
{
    bool is_big = len >= 2 && text[0] == 0xfe && text[1] == 0xff;
    size_t count = 0;

    if (!is_big && !(len >= 2 && text[0] == 0xff && text[1] == 0xfe))
        return len;
    for (size_t at = 2; at + 1 < len; at += 2)
        text[count++] = text[at + !is_big] ? NOT_ASCII : text[at + is_big];
    text[count] = 0;
    return count;
}

/* What a terminal's log has around the text. */
static size_t strip_colours(char *text, size_t len)
{
    size_t count = 0;

    for (size_t at = 0; at < len; at++) {
        if (text[at] == '\x1b' && text[at + 1] == '[')
            at += 2 + strspn(text + at + 2, "0123456789;?");
        else
            text[count++] = text[at];
    }
    text[count] = 0;
    return count;
}

/* Mail and web pages turn spaces into no-break ones. */
static void split_rows(char *text, size_t len)
{
    for (char *at = text; at < text + len; at++) {
        if (*at == '\r' || *at == '\n')
            *at = 0;
        else if (*at == '\t')
            *at = ' ';
        else if (strncmp(at, "\xc2\xa0", 2) == 0)
            memset(at, ' ', 2);
    }
}

static void sum_up(struct line *line)
{
    double replies = 0;
    double sum = 0;
    double squares = 0;

    line->best_ms = LINE_RTT_MAX_MS;
    for (size_t i = 0; i < line->sent; i++) {
        double ms = line->probes[i];

        if (ms < 0)
            continue;
        replies++;
        sum += ms;
        squares += ms * ms;
        line->best_ms = fmin(line->best_ms, ms);
        line->worst_ms = fmax(line->worst_ms, ms);
    }
    line->loss = 1 - replies / (double)line->sent;
    line->mean_ms = sum / fmax(replies, 1);
    line->deviation_ms = sqrt(fmax(squares - sum * line->mean_ms, 0) / fmax(replies - 1, 1));
}

bool line_read(char *text, size_t len, struct line *line, struct error *err)
{
    double replies;

    *line = (struct line){ 0 };
    len = strip_colours(text, narrow((uint8_t *)text, len));
    split_rows(text, len);
    if (!line_read_ping(text, len, line, err))
        return false;
    if (line->sent) {
        sum_up(line);
    } else {
        line_fini(line);
        line_read_mtr(text, len, line);
    }
    if (!line->sent)
        return error_set(err, "cannot read it: it has no replies from ping, and is no report from "
                              "mtr (try ping -c 200 HOST, or on Windows ping -n 200 HOST)");
    replies = round((double)line->sent * (1 - line->loss));
    return replies >= LINE_REPLIES_MIN ||
           error_set(err,
                     "too few samples: %.0f of %zu probes were answered, and a fit needs %d (try "
                     "ping -c 200 HOST, or on Windows ping -n 200 HOST)",
                     replies, line->sent, LINE_REPLIES_MIN);
}

void line_fini(struct line *line)
{
    free(line->probes);
    *line = (struct line){ 0 };
}
