#include "cli/et/key.h"

#include "base/file.h"
#include "base/random.h"
#include "base/text.h"

#include <errno.h>
#include <libgen.h>
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { KEY_FILE_MAX = 64 * 1024, KEY_BYTES = 32 };

static bool find_path(struct path *out, const char *given, struct error *err)
{
    const char *state = getenv("XDG_STATE_HOME");
    const char *home = getenv("HOME");

    if (given)
        return text_copy(out->text, sizeof out->text, given) ||
               error_set(err, "--key-file is longer than a path can be");
    if (state && *state)
        snprintf(out->text, sizeof out->text, "%s/midlane/et-key.json", state);
    else if (home && *home)
        snprintf(out->text, sizeof out->text, "%s/.local/state/midlane/et-key.json", home);
    else
        return error_set(err, "$HOME is not set (say where the key is kept with --key-file)");
    return true;
}

bool key_file_read(struct key_file *file, const char *path, struct error *err)
{
    const char *key;
    const char *control = "";
    const char *start;
    json_error_t problem;
    json_t *value;
    size_t len;
    char *text;

    *file = (struct key_file){ 0 };
    if (!find_path(&file->path, path, err))
        return false;
    text = file_read(file->path.text, KEY_FILE_MAX, &len, err);
    if (!text)
        return errno == ENOENT;
    start = text_skip_bom(text, &len);
    value = json_loadb(start, len, 0, &problem);
    free(text);
    if (!value)
        return error_set(err, "%s:%d:%d: not JSON (is it a key file of midlane's?)",
                         file->path.text, problem.line, problem.column);
    file->exists = json_unpack(value, "{s:s, s?s}", "key", &key, "control", &control) == 0 &&
                   text_copy(file->key, sizeof file->key, key) &&
                   text_copy(file->control, sizeof file->control, control);
    json_decref(value);
    return file->exists ||
           error_set(err, "%s is not {\"key\": TEXT, \"control\": TEXT}", file->path.text);
}

bool key_file_write(struct key_file *file, struct error *err)
{
    struct path folder = file->path;
    uint8_t secret[KEY_BYTES];
    json_t *value;
    char *text;
    size_t len;
    bool ok;

    if (!file->exists) {
        random_bytes(secret, sizeof secret);
        sodium_bin2hex(file->key, sizeof file->key, secret, sizeof secret);
        /* A folder that cannot be made shows when the file is written. */
        file_make_folders(dirname(folder.text));
    }
    value = json_pack("{s:s, s:s}", "key", file->key, "control", file->control);
    text = json_dumps(value, JSON_INDENT(2));
    json_decref(value);
    if (!text)
        return error_no_memory(err);
    len = strlen(text);
    text[len++] = '\n';
    ok = file_replace(file->path.text, text, len, err);
    free(text);
    file->exists |= ok;
    return ok;
}
