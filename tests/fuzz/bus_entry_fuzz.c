/* What comes from NATS: a key, a newline and a value. What is read can be written and read again.
 */
#include "base/reader.h"
#include "fuzz.h"
#include "games/ddnet/moderation/name_rule.h"
#include "store/bus_format.h"

#include <stdlib.h>
#include <string.h>

static void try_sanction_version(const char *key, const char *value, size_t len, struct writer w)
{
    char instance[INSTANCE_NAME_MAX + 1];
    struct sanction target;
    struct sanction_version version;
    struct sanction_version again;
    struct error err;

    if (!bus_read_sanction_version_key(key, &target, instance, &err) ||
        !bus_read_sanction_version(value, len, &target, &version, &err))
        return;
    bus_write_sanction_version(&w, &version, instance);
    if (!bus_read_sanction_version((const char *)w.data, w.len, &target, &again, &err) ||
        sanction_version_order(&version, &again) != 0)
        abort();
}

static void try_claim(const char *key, const char *value, size_t len, struct writer w)
{
    struct name_claim claim;
    struct error err;

    if (!bus_read_claim_key(key, &claim, &err) || !bus_read_claim(value, len, &claim, &err))
        return;
    bus_write_claim(&w, &claim, claim.instance);
    if (!bus_read_claim((const char *)w.data, w.len, &claim, &err))
        abort();
}

static void try_command(const char *value, size_t len, struct writer w)
{
    struct bus_identity from;
    struct command command;
    struct error err;

    if (!bus_read_command(value, len, &command, &from, &err))
        return;
    from.run |= 1;
    bus_write_command(&w, &command, &from);
    if (!bus_read_command((const char *)w.data, w.len, &command, &from, &err) ||
        !command_is_shared(&command))
        abort();
}

static void try_notice(const char *value, size_t len, struct writer w)
{
    struct notice notice;
    struct notice again;
    struct error err;

    if (!bus_read_notice(value, len, &notice, &err))
        return;
    bus_write_notice(&w, &notice, &(struct bus_identity){ "one", notice.run });
    if (!bus_read_notice((const char *)w.data, w.len, &again, &err) || again.kind != notice.kind ||
        again.sighting.count != notice.sighting.count)
        abort();
}

static void try_name(const char *wanted)
{
    char name[GAME_NAME_MAX + 1];
    char again[GAME_NAME_MAX + 1];

    ddnet_name_rule.look(wanted);
    ddnet_name_rule.trim(name, wanted);
    ddnet_name_rule.trim(again, name);
    if (strcmp(name, again) != 0)
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct reader r = reader_of(data, size);
    char out[BUS_VALUE_MAX];
    struct writer w = writer_of(out, sizeof out);
    const uint8_t *value;
    struct addr client;
    struct reader line;
    struct error err;
    size_t len;
    char *key;

    if (!reader_until(&r, '\n', &line) || !(key = strndup((const char *)line.data, line.len)))
        return 0;
    len = reader_rest(&r, &value);
    try_sanction_version(key, (const char *)value, len, w);
    try_claim(key, (const char *)value, len, w);
    try_command((const char *)value, len, w);
    try_notice((const char *)value, len, w);
    try_name(key);
    json_decref(bus_read_input((const char *)value, len, &client, &err));
    free(key);
    return 0;
}
