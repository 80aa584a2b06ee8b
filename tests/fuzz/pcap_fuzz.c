/* Any file through the capture reader and the inspector: every line is harmless, or valid JSON. */
#include "fuzz.h"

#include "base/text.h"
#include "inspect/offline.h"

#include <jansson.h>
#include <stdlib.h>

static void check_text(void *arg, const char *line, size_t len)
{
    (void)arg;
    for (size_t i = 0; i + 1 < len; i++)
        if ((uint8_t)line[i] < ' ')
            abort();
    if (line[len - 1] != '\n' || !utf8_valid(line, len))
        abort();
}

static void check_json(void *arg, const char *line, size_t len)
{
    json_t *object = json_loadb(line, len, JSON_ALLOW_NUL, NULL);

    check_text(arg, line, len);
    if (!json_is_string(json_object_get(object, "message")))
        abort();
    json_decref(object);
}

static void inspect(const uint8_t *data, size_t size, bool json)
{
    const struct inspector_settings settings = { .json = json,
                                                 .raw = true,
                                                 .write = json ? check_json : check_text };
    struct offline offline = { .inspector = inspector_new(&settings), .port = json ? 8303 : 0 };
    FILE *file = fmemopen((void *)data, size, "rb");
    char text[SKIPS_TEXT_MAX];
    struct writer skips = writer_of(text, sizeof text);
    struct error err;

    if (file && offline.inspector)
        offline_read(&offline, file, &err);
    skips_write(&skips, &offline.not_udp);
    if (skips.len + 1 >= sizeof text)
        abort();
    if (file)
        fclose(file);
    inspector_free(offline.inspector);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    inspect(data, size, false);
    inspect(data, size, true);
    return 0;
}
