#include "base/log.h"

#include "base/async_writer.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/json_writer.h"
#include "base/saved.h"
#include "base/terminal.h"
#include "base/text.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    BUFFER_BYTES = 2 << 20,
    VALUE_MAX_BYTES = 2048,
    USUAL_LINE_BYTES = 4096,
    /* Room for the largest datagram in hex, and for the other fields beside it. */
    LINE_MAX_BYTES = 2 * DATAGRAM_MAX + 16384,
};

static const struct {
    const char *text;
    const char *json;
    const char *color;
} levels[] = {
    [LOG_ERROR] = { "ERROR", "error", "\033[31m" },
    [LOG_WARN] = { "WARN", "warn", "\033[33m" },
    [LOG_INFO] = { "INFO", "info", "\033[32m" },
    [LOG_DEBUG] = { "DEBUG", "debug", "\033[34m" },
};

/* A process has one stderr, so this is the one piece of state that is not passed around. */
static struct {
    _Atomic enum log_level level;
    enum log_format format;
    bool color;
    bool erase_below;
    struct async_writer *async_writer;
    atomic_uint_fast64_t unreported;
    void (*sink)(const char *message, const struct log_field *fields);
} logger = { .level = LOG_INFO };

bool log_start(const struct log_settings *settings, struct error *err)
{
    logger.level = settings->level;
    logger.format = settings->format;
    logger.erase_below = settings->erase_below && isatty(STDERR_FILENO);
    logger.color = settings->format == LOG_TEXT && color_wanted(STDERR_FILENO, settings->no_color);
    logger.async_writer = async_writer_new(STDERR_FILENO, BUFFER_BYTES, err);
    return logger.async_writer != NULL;
}

void log_stop(void)
{
    async_writer_free(logger.async_writer);
    logger.async_writer = NULL;
}

bool log_flush(void)
{
    return !logger.async_writer || async_writer_flush(logger.async_writer);
}

void log_set_level(enum log_level level)
{
    logger.level = level;
}

bool log_wants(enum log_level level)
{
    return level <= atomic_load_explicit(&logger.level, memory_order_relaxed);
}

uint64_t log_dropped(void)
{
    return logger.async_writer ? async_writer_dropped(logger.async_writer) : 0;
}

void log_keep_dropped(uint32_t number, struct saved *saved)
{
    uint64_t dropped =
        saved_unsigned(saved, number, saved->restoring ? 0 : log_dropped(), INT64_MAX);

    if (saved->restoring && logger.async_writer)
        async_writer_add_dropped(logger.async_writer, dropped);
}

static bool needs_quotes(const char *text)
{
    for (const unsigned char *c = (const unsigned char *)text; *c; c++)
        if (*c <= ' ' || *c >= 0x7f || *c == '"' || *c == '\\')
            return true;
    return *text == 0;
}

static void write_string(struct writer *w, const char *text)
{
    size_t len = utf8_cut(text, strlen(text), VALUE_MAX_BYTES);

    if (logger.format == LOG_JSON)
        text_quote_json(w, text, len);
    else if (needs_quotes(text))
        text_quote(w, text, len);
    else
        writer_bytes(w, text, len);
}

static void write_value(struct writer *w, const struct log_field *field)
{
    const char *quote = logger.format == LOG_JSON ? "\"" : "";

    switch (field->type) {
    case FIELD_IS_TEXT:
        write_string(w, field->pointer);
        break;
    case FIELD_IS_ADDR:
        write_string(w, addr_text(field->pointer).text);
        break;
    case FIELD_IS_COUNT:
        writer_decimal(w, field->number);
        break;
    case FIELD_IS_INT:
        writer_printf(w, "%" PRId64, (int64_t)field->number);
        break;
    case FIELD_IS_HEX:
        writer_text(w, quote);
        writer_hex(w, field->pointer, field->number);
        writer_text(w, quote);
        break;
    }
}

static void write_painted(struct writer *w, const char *color, const char *text)
{
    writer_text(w, logger.color ? color : "");
    writer_text(w, text);
    writer_text(w, logger.color ? "\033[0m" : "");
}

static void write_key(struct writer *w, const char *key)
{
    if (logger.format == LOG_JSON) {
        json_write_key(w, key);
        return;
    }
    writer_u8(w, ' ');
    write_painted(w, "\033[2m", key);
    writer_u8(w, '=');
}

static void write_head(struct writer *w, enum log_level level, const char *message)
{
    struct time_text now = time_text(clock_unix_ms());
    char safe[VALUE_MAX_BYTES];

    if (logger.format == LOG_JSON) {
        json_write_begin(w);
        json_write_text(w, "time", now.text);
        json_write_text(w, "level", levels[level].json);
        json_write_key(w, "message");
        write_string(w, message);
        return;
    }
    write_painted(w, "\033[2m", now.text);
    writer_u8(w, ' ');
    write_painted(w, levels[level].color, levels[level].text);
    writer_u8(w, ' ');
    text_defuse(safe, sizeof safe, message, strlen(message));
    writer_text(w, safe);
}

/* Returns the line's length, or 0 if it does not fit. With `may_cut`, fields are left out instead.
 */
static size_t format_line(char *line, size_t size, bool may_cut, enum log_level level,
                          const char *message, const struct log_field *fields)
{
    bool json = logger.format == LOG_JSON;
    struct writer w = writer_of(line, size - 2);
    size_t whole;

    writer_text(&w, logger.erase_below ? "\033[J" : "");
    write_head(&w, level, message);
    whole = w.len;
    for (const struct log_field *field = fields; field->key; field++) {
        if (!field->pointer && (field->type == FIELD_IS_TEXT || field->type == FIELD_IS_ADDR))
            continue;
        write_key(&w, field->key);
        write_value(&w, field);
        whole = w.full ? whole : w.len;
    }
    if (w.full && !may_cut)
        return 0;
    if (json)
        line[whole++] = '}';
    line[whole++] = '\n';
    return whole;
}

static bool write_line(const char *line, size_t len)
{
    return logger.async_writer ? async_writer_write(logger.async_writer, line, len)
                               : file_write_all(STDERR_FILENO, line, len);
}

/* The rare long line is on the heap: a lack of memory is logged when the stack cannot grow. */
static bool emit(enum log_level level, const char *message, const struct log_field *fields)
{
    char usual[USUAL_LINE_BYTES];
    size_t len = format_line(usual, sizeof usual, false, level, message, fields);
    char *line;
    bool ok;

    if (len)
        return write_line(usual, len);
    line = malloc(LINE_MAX_BYTES);
    ok = line && write_line(line, format_line(line, LINE_MAX_BYTES, true, level, message, fields));
    free(line);
    return ok;
}

void log_divert(void (*sink)(const char *message, const struct log_field *fields))
{
    logger.sink = sink;
}

void log_line(enum log_level level, const char *message, const struct log_field *fields)
{
    uint64_t lost;

    if (logger.sink) {
        logger.sink(message, fields);
    } else if (!emit(level, message, fields)) {
        logger.unreported++;
    } else if (logger.unreported && (lost = atomic_exchange(&logger.unreported, 0))) {
        const struct log_field count[] = { FIELD_COUNT("lines", lost), FIELD_END };

        if (!emit(LOG_WARN, "log lines were dropped: stderr was not being read", count))
            logger.unreported += lost;
    }
}
