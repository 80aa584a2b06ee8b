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
