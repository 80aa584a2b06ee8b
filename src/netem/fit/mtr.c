/* The table of `mtr --report` or WinMTR. Its columns are counted from the right, past the host. */
#include "netem/fit/mtr.h"

#include <math.h>
#include <string.h>

enum column { LOSS, SENT, MEAN, BEST, WORST, DEVIATION, COLUMNS };
enum { WORDS_MAX = 24 };

static const char *const headings[COLUMNS][2] = {
    { "Loss%", "%" },   { "Snt", "Sent" },  { "Avg", "Avrg" },
    { "Best", "Best" }, { "Wrst", "Wrst" }, { "StDev", "StDev" },
};

struct word {
    const char *text;
    size_t len;
};

/* The last first. */
static size_t split_words(const char *row, struct word words[WORDS_MAX])
{
    size_t count = 0;

    for (const char *end = row + strlen(row); end > row && count < WORDS_MAX;) {
        const char *start = end;

        while (start > row && start[-1] != ' ' && start[-1] != '|')
            start--;
        if (start < end)
            words[count++] = (struct word){ start, (size_t)(end - start) };
        end = start - (start > row);
    }
    return count;
}

static bool word_is(const struct word *word, const char *text)
{
    return word->len == strlen(text) && strncasecmp(word->text, text, word->len) == 0;
}

/* A column that is not there is at WORDS_MAX. */
static bool find_columns(const struct word words[], size_t count, size_t places[COLUMNS])
{
    size_t found[COLUMNS];

    for (size_t c = 0; c < COLUMNS; c++) {
        found[c] = WORDS_MAX;
        for (size_t i = 0; i < count; i++)
            if (word_is(&words[i], headings[c][0]) || word_is(&words[i], headings[c][1]))
                found[c] = i;
        if (found[c] == WORDS_MAX && c != DEVIATION)
            return false;
    }
    memcpy(places, found, sizeof found);
    return true;
}

static bool read_hop(const struct word words[], size_t count, const size_t places[COLUMNS],
                     double values[COLUMNS])
{
    for (size_t c = 0; c < COLUMNS; c++) {
        if (places[c] == WORDS_MAX) /* A guess: most samples lie within three deviations. */
            values[c] = fmax(values[WORST] - values[BEST], 0) / 6;
        else if (places[c] >= count || !line_number(words[places[c]].text, &values[c]) ||
                 values[c] > LINE_RTT_MAX_MS)
            return false;
    }
    return values[LOSS] <= 100 && values[SENT] >= 1;
}

/* Routers on the way often neglect probes that they pass on well, so only the last hop counts. */
void line_read_mtr(const char *rows, size_t len, struct line *line)
{
    size_t places[COLUMNS] = { 0 };
    bool has_heading = false;

    ROW_EACH (row, rows, len) {
        struct word words[WORDS_MAX];
        size_t count = split_words(row, words);
        double values[COLUMNS];

        if (find_columns(words, count, places))
            has_heading = true;
        else if (!has_heading || !read_hop(words, count, places, values))
            continue;
        else if (values[LOSS] == 100 && line->sent && line->loss < 1)
            line->silent_hops++;
        else
            *line = (struct line){ (size_t)values[SENT], values[LOSS] / 100, values[MEAN],
                                   values[DEVIATION],    values[BEST],       values[WORST] };
    }
}
