#include "base/json.h"

#include "base/memory.h"
#include "base/saved.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>

json_t *json_text(const char *text)
{
    size_t len = text ? strlen(text) : 0;
    size_t size = len * strlen("\\ufffd") + strlen("\"\"") + 1;
    struct writer w;
    json_t *value;

    if (!text)
        return json_null();
    if (utf8_valid(text, len))
        return json_stringn_nocheck(text, len);
    w = writer_of(memory_alloc_or_exit(size), size);
    text_quote_json(&w, text, len);
    value = json_loadb((const char *)w.data, w.len, JSON_DECODE_ANY, NULL);
    free(w.data);
    return value;
}

json_t *json_addr(const struct addr *addr)
{
    return json_string(addr_text(addr).text);
}

json_t *json_count(uint64_t count)
{
    return json_integer((json_int_t)MIN(count, (uint64_t)INT64_MAX));
}

json_t *json_appended(json_t *array, json_t *item)
{
    if (json_array_append_new(array, item) == 0)
        return array;
    json_decref(array);
    return NULL;
}

json_t *json_member(const json_t *object, const char *key)
{
    json_t *value = json_object_get(object, key);

    return json_is_null(value) ? NULL : value;
}

void saved_json(struct saved *saved, uint32_t number, json_t **value)
{
    char *text = !saved->restoring && *value ? json_dumps(*value, JSON_COMPACT) : NULL;
    struct reader view = reader_of(text, text ? strlen(text) : 0);

    if (!saved->restoring && *value && !text) {
        saved_fail_no_memory(saved);
    } else if ((text || saved->restoring) && saved_view(saved, number, &view, SIZE_MAX) &&
               saved->restoring) {
        json_decref(*value);
        *value = json_loadb((const char *)view.data, view.len, 0, NULL);
        if (!*value)
            saved_fail(saved, "it holds something that is not JSON");
    }
    free(text);
}
