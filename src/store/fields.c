#include "store/fields.h"

#include "base/json.h"
#include "base/text.h"

#include <inttypes.h>

json_t *fields_parse(const char *text, size_t len, json_error_t *problem, struct error *err)
{
    json_error_t own;
    json_t *value;

    problem = problem ? problem : &own;
    value = json_loadb(text, len, JSON_DECODE_ANY, problem);
    if (json_is_object(value))
        return value;
    if (value)
        error_set(err, "not a JSON object");
    else
        error_set(err, "not JSON: %s", problem->text);
    json_decref(value);
    return NULL;
}

bool fields_check_version(const json_t *object, struct error *err)
{
    json_int_t version = json_integer_value(json_object_get(object, "version"));

    if (version < 1)
        return error_set(err, "\"version\" is missing (this release writes %d)", FORMAT_VERSION);
    if (version > FORMAT_VERSION)
        return error_set(err, "version %lld is from a newer midlane (this one reads up to %d)",
                         version, FORMAT_VERSION);
    return true;
}

const char *field_required(const json_t *object, const char *key, struct error *err)
{
    const char *text = json_string_value(json_member(object, key));

    if (!text)
        error_set(err, "\"%s\" is missing or not a string", key);
    return text;
}

bool field_text(const json_t *object, const char *key, char *out, size_t size, struct error *err)
{
    const json_t *value = json_member(object, key);

    if (value && !json_is_string(value))
        return error_set(err, "\"%s\" is not a string", key);
    if (value)
        text_copy(out, size, json_string_value(value));
    return true;
}

bool field_number(const json_t *object, const char *key, int64_t min, int64_t max, int64_t *out,
                  struct error *err)
{
    const json_t *value = json_member(object, key);
    int64_t number = json_integer_value(value);

    if (value && (!json_is_integer(value) || number < min || number > max))
        return error_set(err, "\"%s\" is not a whole number from %" PRId64 " to %" PRId64, key, min,
                         max);
    if (value)
        *out = number;
    return true;
}

bool field_flag(const json_t *object, const char *key, bool *out, struct error *err)
{
    const json_t *value = json_member(object, key);

    if (value && !json_is_boolean(value))
        return error_set(err, "\"%s\" is not true or false", key);
    if (value)
        *out = json_is_true(value);
    return true;
}

bool field_level(const json_t *object, const char *key, enum level *level, struct error *err)
{
    char name[16] = "";
    bool ok = field_text(object, key, name, sizeof name, err);

    *level = level_named(name);
    return ok;
}

bool field_rank(const json_t *object, char login[LOGIN_MAX + 1], enum level *level,
                struct error *err)
{
    return field_text(object, "login", login, LOGIN_MAX + 1, err) &&
           field_level(object, "level", level, err);
}

bool field_names(const json_t *object, struct name_list *out, struct error *err)
{
    const json_t *names = json_member(object, "names");

    if (names && !json_is_array(names))
        return error_set(err, "\"names\" is not an array");
    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *text = json_string_value(json_array_get(names, i));
        char name[PLAYER_NAME_MAX + 1];

        if (!text)
            return error_set(err, "\"names\" holds something other than a string");
        text_copy(name, sizeof name, text);
        name_list_add(out, name);
    }
    return true;
}

void field_write_text(struct writer *w, const char *key, const char *text)
{
    if (*text)
        json_write_text(w, key, text);
}

void field_write_rank(struct writer *w, const char *login, enum level level)
{
    field_write_text(w, "login", login);
    if (level != LEVEL_NONE)
        json_write_text(w, "level", level_name(level));
}

void field_write_names(struct writer *w, const struct name_list *names)
{
    if (!name_list_next(names, NULL))
        return;
    json_write_array(w, "names");
    for (const char *name = NULL; (name = name_list_next(names, name));)
        json_write_text(w, NULL, name);
    json_write_array_end(w);
}

void field_write_time(struct writer *w, const char *key, int64_t time)
{
    json_write_int(w, key, MIN(MAX(time, 0), TIME_MS_MAX));
}

void field_write_end(struct writer *w, const char *key, int64_t time)
{
    if (time)
        field_write_time(w, key, MAX(time, 1));
    else
        json_write_text(w, key, NULL);
}
