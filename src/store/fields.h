/* The members of a stored JSON object. Errors name the member. Null counts as absent. */
#pragma once

#include "base/error.h"
#include "base/json_writer.h"
#include "base/lengths.h"
#include "moderation/level.h"
#include "moderation/name_list.h"

#include <jansson.h>

/* Of everything that this release writes. It reads no higher one. */
enum { FORMAT_VERSION = 1 };

/* The end of the year 9999. */
#define TIME_MS_MAX INT64_C(253402300799999)

/* A new reference, or NULL with the reason and, if `problem` is not NULL, jansson's account. */
json_t *fields_parse(const char *text, size_t len, json_error_t *problem, struct error *err);
bool fields_check_version(const json_t *object, struct error *err);

/* NULL, with the reason, unless it is there. Borrowed from the object. */
const char *field_required(const json_t *object, const char *key, struct error *err);
/* These leave *out alone if the member is absent. Text is cut to fit. */
bool field_text(const json_t *object, const char *key, char *out, size_t size, struct error *err);
bool field_number(const json_t *object, const char *key, int64_t min, int64_t max, int64_t *out,
                  struct error *err);
bool field_flag(const json_t *object, const char *key, bool *out, struct error *err);

/* "login" and "level", as field_write_rank() has them. A level not known here counts as none. */
bool field_rank(const json_t *object, char login[LOGIN_MAX + 1], enum level *level,
                struct error *err);
bool field_level(const json_t *object, const char *key, enum level *level, struct error *err);
/* "names", as many as fit. */
bool field_names(const json_t *object, struct name_list *out, struct error *err);

/* These leave out what is empty. */
void field_write_text(struct writer *w, const char *key, const char *text);
void field_write_rank(struct writer *w, const char *login, enum level level);
void field_write_names(struct writer *w, const struct name_list *names);

/* These keep a time within what field_number() reads back. */
void field_write_time(struct writer *w, const char *key, int64_t time);
/* null for 0 */
void field_write_end(struct writer *w, const char *key, int64_t time);
