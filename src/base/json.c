#include "base/json.h"

#include "base/memory.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>

json_t *json_text(const char *text)
{
    static const char replacement[] = "\xef\xbf\xbd";
    size_t len = strlen(text);
    size_t size = len * strlen(replacement);
    struct writer w;
    json_t *value;

    if (len == 0 || utf8_valid(text, len))
        return json_stringn_nocheck(text, len);
    w = writer_of(memory_alloc_or_exit(size), size);
    for (size_t pos = 0, n; pos < len; pos += n ? n : 1) {
        uint32_t code;

        n = utf8_decode(text + pos, len - pos, &code);
        if (n)
            writer_bytes(&w, text + pos, n);
        else
            writer_text(&w, replacement);
    }
    value = json_stringn_nocheck((const char *)w.data, w.len);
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
