#include "services/picture/command_line.h"

#include "base/file.h"
#include "base/json.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { COMMAND_LINE_MAX = 8 << 20 };

static const char *const secret_flags[] = { "--source-pool-key", "--nats" };

static const char *secret_flag_of(const char *word)
{
    for (size_t i = 0; i < ARRAY_LEN(secret_flags); i++)
        if (strcspn(word, "=") == strlen(secret_flags[i]) &&
            strncmp(word, secret_flags[i], strlen(secret_flags[i])) == 0)
            return secret_flags[i];
    return NULL;
}

/* From /proc, since parsing the flags rearranges argv. */
json_t *command_line_json(bool has_command, const uint64_t *seed)
{
    struct error unused;
    size_t len = 0;
    char *line = file_read("/proc/self/cmdline", COMMAND_LINE_MAX, &len, &unused);
    json_t *words = json_array();

    if (!line)
        return words;
    for (size_t at = 0; at < len; at += strlen(line + at) + 1) {
        const char *flag = secret_flag_of(line + at);

        json_array_append_new(words, flag ? json_sprintf("%s=HIDDEN", flag) : json_text(line + at));
        if (flag && !strchr(line + at, '='))
            at += strlen(line + at) + 1;
        if (at >= len)
            break;
    }
    if (seed) {
        /* Under its old name, `midlane et` has no word for the command. */
        size_t place = has_command && strcmp(basename(line), "etrelay") != 0 ? 2 : 1;

        json_array_insert_new(words, place, json_sprintf("%" PRIu64, *seed));
        json_array_insert_new(words, place, json_string("--netem-seed"));
    }
    free(line);
    return words;
}
