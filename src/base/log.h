/*
 * Structured lines on stderr, from any thread:
 *
 *     log_info("listening", FIELD_ADDR("listen", &addr), FIELD_TEXT("route", name));
 *
 * Message and values are escaped, so they may hold anything. Between log_start() and log_stop() a
 * line never waits for stderr: it is dropped and counted instead.
 */
#pragma once

#include "base/addr.h"
#include "base/common.h"
#include "base/error.h"

struct saved;

enum log_level { LOG_OFF, LOG_ERROR, LOG_WARN, LOG_INFO, LOG_DEBUG };
enum log_format { LOG_TEXT, LOG_JSON };

struct log_settings {
    enum log_level level;
    enum log_format format;
    bool no_color;
    bool erase_below; /* Each line first wipes a live view that is drawn under the cursor. */
};

struct log_field {
    const char *key; /* NULL ends a list. */
    enum { FIELD_IS_TEXT, FIELD_IS_ADDR, FIELD_IS_COUNT, FIELD_IS_INT, FIELD_IS_HEX } type;
    const void *pointer;
    uint64_t number;
};

/* A text or address field whose value is NULL is left out. */
#define FIELD_TEXT(key, text) ((struct log_field){ (key), FIELD_IS_TEXT, (text), 0 })
#define FIELD_ADDR(key, addr) ((struct log_field){ (key), FIELD_IS_ADDR, (addr), 0 })
#define FIELD_COUNT(key, count) ((struct log_field){ (key), FIELD_IS_COUNT, NULL, (count) })
#define FIELD_INT(key, value) ((struct log_field){ (key), FIELD_IS_INT, NULL, (uint64_t)(value) })
#define FIELD_HEX(key, bytes, len) ((struct log_field){ (key), FIELD_IS_HEX, (bytes), (len) })
#define FIELD_END ((struct log_field){ NULL })

/* The arguments are evaluated only if the line is wanted. */
#define LOG_FIELDS(level, message, ...)                                                            \
    (log_wants(level) ? log_line((level), (message), (const struct log_field[]){ __VA_ARGS__ })    \
                      : (void)0)
#define log_at(level, ...) LOG_FIELDS(level, __VA_ARGS__, FIELD_END)
#define log_error(...) log_at(LOG_ERROR, __VA_ARGS__)
#define log_warn(...) log_at(LOG_WARN, __VA_ARGS__)
#define log_info(...) log_at(LOG_INFO, __VA_ARGS__)
#define log_debug(...) log_at(LOG_DEBUG, __VA_ARGS__)

/* Call these two while no other thread runs. Outside them, lines are written directly. */
bool log_start(const struct log_settings *settings, struct error *err);
void log_stop(void);
/* As async_writer_flush(). */
bool log_flush(void);
void log_set_level(enum log_level level);
/* Hands the lines to this in place of stderr, until it is NULL. Only while no other thread runs. */
void log_divert(void (*sink)(const char *message, const struct log_field *fields));

bool log_wants(enum log_level level);
void log_line(enum log_level level, const char *message, const struct log_field *fields);
uint64_t log_dropped(void);
/* Saves or restores that count, after log_start(). */
void log_keep_dropped(uint32_t number, struct saved *saved);
