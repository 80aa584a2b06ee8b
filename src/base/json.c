#include "base/json.h"

#include "base/memory.h"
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
