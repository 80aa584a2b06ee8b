#include "netem/tc.h"

#include "base/parse.h"
#include "netem/value.h"

#include <ctype.h>
#include <math.h>
#include <string.h>
#include <strings.h>

/* A pasted command may go on over several lines. */
#define SPACES " \t\r\n\\"

enum field { DELAY, JITTER, LOSS, BURST, DUP, REORDER, CORRUPT, RATE, OVERHEAD, LIMIT, FIELDS };

struct reading {
    char *word; /* The next one, or NULL at the end. */
    char *rest;
    uint64_t values[FIELDS];
    bool given[FIELDS];
    const char *dist;
    uint64_t gap;
    const char *unequal; /* The first thing that has no equal here. */
    struct writer *warnings;
    struct error *err;
};

static char *take(struct reading *r)
{
    char *word = r->word;

    r->word = word ? strtok_r(NULL, SPACES, &r->rest) : NULL;
    return word;
}

static bool take_if(struct reading *r, const char *word)
{
    return r->word && strcasecmp(r->word, word) == 0 && take(r);
}

static bool number_follows(const struct reading *r)
{
    return r->word && (isdigit((unsigned char)*r->word) || *r->word == '.');
}

static bool value_follows(struct reading *r)
{
    return r->word || error_set(r->err, "has no value");
}

static bool note_unequal(struct reading *r, const char *what)
{
    if (!r->unequal)
        r->unequal = what;
    return true;
}

static void set(struct reading *r, enum field field, double value)
{
    r->values[field] = (uint64_t)round(value);
    r->given[field] = true;
}

static bool read_time(struct reading *r, enum field field)
{
    static const struct unit units[] = {
        { "", 1e3 },     { "us", 1e3 },    { "usec", 1e3 }, { "usecs", 1e3 }, { "ms", 1e6 },
        { "msec", 1e6 }, { "msecs", 1e6 }, { "s", 1e9 },    { "sec", 1e9 },   { "secs", 1e9 },
    };
    const char *word = r->word;
    double ns;

    if (!value_follows(r) ||
        !parse_quantity(take(r), units, ARRAY_LEN(units), "use us, ms or s", &ns, r->err))
        return false;
    if (ns > 0 && value_is_bare(word))
        value_warn(r->warnings, "in tc's words %.20s is %.20s microseconds (write the unit)", word,
                   word);
    set(r, field, ns);
    return true;
}

/* As a fraction. With or without its sign, the word is a percentage. */
static bool read_percent(struct reading *r, double *share)
{
    static const struct unit units[] = { { "", 0.01 }, { "%", 0.01 } };
    const char *word = r->word;

    return value_follows(r) &&
           parse_quantity(take(r), units, ARRAY_LEN(units), "use 2%", share, r->err) &&
           (*share <= 1 || error_set(r->err, "\"%.100s\" is more than 100%%", word));
}

static bool read_correlation(struct reading *r)
{
    double share = 0;

    if (number_follows(r) && !read_percent(r, &share))
        return false;
    return share == 0 || note_unequal(r, "a correlation");
}

static bool read_chance(struct reading *r, enum field field)
{
    double share = 0;

    if (!read_percent(r, &share))
        return false;
    set(r, field, share * CHANCE_CERTAIN);
    return read_correlation(r);
}

static bool read_count(struct reading *r, uint64_t *out)
{
    return value_follows(r) && parse_number(take(r), 0, UINT32_MAX, out, r->err);
}

static bool read_limit(struct reading *r)
{
    r->given[LIMIT] = true;
    return read_count(r, &r->values[LIMIT]);
}

static bool read_delay(struct reading *r)
{
    return read_time(r, DELAY) &&
           (!number_follows(r) || (read_time(r, JITTER) && read_correlation(r)));
}

static bool read_distribution(struct reading *r)
{
    size_t index;

    if (take_if(r, "paretonormal")) {
        r->dist = jitter_dist_names[DIST_PARETO];
        return note_unequal(r, "the distribution paretonormal");
    }
    if (!value_follows(r) ||
        !parse_choice(take(r), jitter_dist_names, JITTER_DISTS, &index, r->err))
        return false;
    r->dist = jitter_dist_names[index];
    return true;
}

/* A chain of two states is `burst`, if the bad one loses all and the good one nothing. */
static bool read_loss_model(struct reading *r, bool is_gemodel)
{
    /* To enter the bad state, and to leave it. Then gemodel has the loss in each state. */
    double chances[5] = { 0, 0, is_gemodel };
    size_t count = 0;
    double bad;

    do {
        if (!read_percent(r, &chances[count++]))
            return false;
    } while (count < (is_gemodel ? 4 : 5) && number_follows(r));
    bad = count == 1 || chances[0] == 0 ? chances[0] : chances[0] / (chances[0] + chances[1]);
    set(r, LOSS, CHANCE_CERTAIN * (is_gemodel ? bad * chances[2] + (1 - bad) * chances[3] : bad));
    if (chances[2] != (is_gemodel ? 1 : 0) || chances[3] > 0 || chances[4] > 0)
        note_unequal(r, "a loss model beyond its first two chances");
    else if (count > 1 && chances[1] * BURST_MAX < 1)
        note_unequal(r, "a loss model with runs this long");
    if (count > 1)
        set(r, BURST, BURST_UNIT / fmax(chances[1], 1.0 / BURST_MAX));
    return true;
}

static bool read_loss(struct reading *r)
{
    r->given[BURST] = false;
    if (take_if(r, "gemodel"))
        return read_loss_model(r, true);
    if (take_if(r, "state"))
        return read_loss_model(r, false);
    take_if(r, "random");
    return read_chance(r, LOSS);
}

static bool read_ecn(struct reading *r)
{
    return note_unequal(r, "marking by ecn");
}

static bool read_reorder(struct reading *r)
{
    return read_chance(r, REORDER);
}

static bool read_corrupt(struct reading *r)
{
    return read_chance(r, CORRUPT);
}

static bool read_gap(struct reading *r)
{
    return read_count(r, &r->gap) && (r->gap <= 1 || note_unequal(r, "a gap"));
}

static bool read_duplicate(struct reading *r)
{
    return read_chance(r, DUP);
}

static bool read_rate(struct reading *r)
{
    static const struct unit units[] = {
        { "", 1 },           { "bit", 1 },        { "kbit", 1e3 },     { "mbit", 1e6 },
        { "gbit", 1e9 },     { "tbit", 1e12 },    { "kibit", 0x1p10 }, { "mibit", 0x1p20 },
        { "gibit", 0x1p30 }, { "tibit", 0x1p40 }, { "bps", 8 },        { "kbps", 8e3 },
        { "mbps", 8e6 },     { "gbps", 8e9 },     { "tbps", 8e12 },    { "kibps", 0x1p13 },
        { "mibps", 0x1p23 }, { "gibps", 0x1p33 }, { "tibps", 0x1p43 },
    };
    double bps;

    if (!value_follows(r) || !parse_quantity(take(r), units, ARRAY_LEN(units),
                                             "use kbit, mbit, or kbps for kilobytes", &bps, r->err))
        return false;
    set(r, RATE, bps);
    /* `tc qdisc show` names the overhead. */
    if (take_if(r, "packetoverhead") || number_follows(r) || (r->word && *r->word == '-')) {
        if (r->word && *r->word == '-' && take(r))
            note_unequal(r, "a negative overhead");
        else if (!(r->given[OVERHEAD] = read_count(r, &r->values[OVERHEAD])))
            return false;
    }
    while (number_follows(r) || (r->word && *r->word == '-'))
        if (strcmp(take(r), "0") != 0)
            note_unequal(r, "a cell size");
    return true;
}

static bool read_slot(struct reading *r)
{
    if (take_if(r, "distribution"))
        take(r);
    while (take_if(r, "packets") || take_if(r, "bytes") || number_follows(r))
        take(r);
    return note_unequal(r, "a slot");
}

static bool read_seed(struct reading *r)
{
    take(r);
    return note_unequal(r, "seed (for which there is --netem-seed)");
}

/* tc takes any start of a word, and tries them in this order. */
static const struct keyword {
    const char *name;
    bool (*read)(struct reading *r);
} keywords[] = {
    { "limit", read_limit },
    { "latency", read_delay },
    { "delay", read_delay },
    { "distribution", read_distribution },
    { "loss", read_loss },
    { "drop", read_loss },
    { "ecn", read_ecn },
    { "reorder", read_reorder },
    { "corrupt", read_corrupt },
    { "gap", read_gap },
    { "duplicate", read_duplicate },
    { "rate", read_rate },
    { "slot", read_slot },
    { "seed", read_seed },
};

/* How a whole command begins, or a line of `tc qdisc show`. */
static const char *const openings[] = {
    "sudo", "tc", "/sbin/tc", "/usr/sbin/tc", "qdisc", "netem"
};

static const struct keyword *find_keyword(const char *word, size_t len)
{
    for (size_t i = 0; i < ARRAY_LEN(keywords); i++)
        if (strncasecmp(word, keywords[i].name, len) == 0)
            return &keywords[i];
    return NULL;
}

static bool is_opening(const char *word, size_t len)
{
    for (size_t i = 0; i < ARRAY_LEN(openings); i++)
        if (strlen(openings[i]) == len && strncasecmp(word, openings[i], len) == 0)
            return true;
    return false;
}

bool tc_recognises(const char *text)
{
    const char *first = text + strspn(text, SPACES);
    size_t len = strcspn(first, SPACES);
    bool has_second = first[len + strspn(first + len, SPACES)] != 0;

    return has_second && !strchr(text, '=') && (find_keyword(first, len) || is_opening(first, len));
}

static bool skip_command(struct reading *r)
{
    if (!is_opening(r->word, strlen(r->word)))
        return true;
    while (!take_if(r, "netem")) {
        if (!r->word || take_if(r, "del") || take_if(r, "delete"))
            return error_set(r->err, "this tc command sets up no netem (give one that does, or a "
                                     "spec such as delay=50ms, rate=1mbit or off)");
        take(r);
    }
    for (;;) {
        if (take_if(r, "dev") || take_if(r, "parent") || take_if(r, "refcnt") ||
            (r->word && strchr(r->word, ':')))
            take(r);
        else if (!take_if(r, "root"))
            return true;
    }
}

static void write_spec(struct writer *w, const struct reading *r)
{
    static const struct {
        const char *key;
        const struct value_kind *kind;
    } fields[FIELDS] = {
        [DELAY] = { "delay", &value_duration },
        [JITTER] = { "jitter", &value_duration },
        [LOSS] = { "loss", &value_chance },
        [BURST] = { "burst", &value_burst },
        [DUP] = { "dup", &value_chance },
        [REORDER] = { "reorder", &value_chance },
        [CORRUPT] = { "corrupt", &value_chance },
        [RATE] = { "rate", &value_rate },
        [OVERHEAD] = { "overhead", &value_overhead },
        [LIMIT] = { "limit", &value_limit },
    };
    const char *comma = "";

    for (size_t i = 0; i < FIELDS; i++) {
        if (r->given[i]) {
            writer_printf(w, "%s%s=", comma, fields[i].key);
            fields[i].kind->write(w, r->values[i]);
            comma = ",";
        }
        if (i == JITTER && r->dist) {
            writer_printf(w, "%sdist=%s", comma, r->dist);
            comma = ",";
        }
    }
}

static bool refuse_unequal(struct reading *r)
{
    double share = (double)r->values[REORDER] / CHANCE_CERTAIN;
    char nearest[256];
    struct writer w = writer_of(nearest, sizeof nearest);

    /* After each packet that it reorders, tc spares the next gap - 1. */
    if (r->gap > 1 && r->given[REORDER])
        set(r, REORDER,
            round(1e4 * share / (1 + share * (double)(r->gap - 1))) * 1e-4 * CHANCE_CERTAIN);
    write_spec(&w, r);
    return error_set(r->err, "%s has no equal here (the nearest spec is %s)", r->unequal,
                     w.len ? writer_finish(&w) : "off");
}

bool tc_translate(char *text, struct writer *spec, struct writer *warnings, struct error *err)
{
    struct reading r = { .warnings = warnings, .err = err };

    r.word = strtok_r(text, SPACES, &r.rest);
    if (r.word && !skip_command(&r))
        return false;
    while (r.word) {
        const char *word = take(&r);
        const struct keyword *keyword = find_keyword(word, strlen(word));

        if (!keyword)
            return error_set(err,
                             "\"%.100s\" is not a word of tc's netem (use delay, distribution, "
                             "loss, duplicate, reorder, corrupt, rate or limit)",
                             word);
        if (!keyword->read(&r))
            return error_prefix(err, "%s ", keyword->name);
    }
    if (r.unequal)
        return refuse_unequal(&r);
    write_spec(spec, &r);
    return true;
}
