/* The keys, subjects and JSON that instances exchange. No I/O. See docs/internals/formats.md. */
#pragma once

#include "base/writer.h"
#include "model/command.h"
#include "model/input.h"
#include "model/notice.h"
#include "moderation/names_sharing.h"
#include "store/sanction_version.h"

#define HISTORY_STREAM "ddnet_proxy_history"
#define HISTORY_PREFIX "ddnet.proxy.history."
#define SANCTIONS_BUCKET "ddnet_proxy_sanctions"
#define NAMES_BUCKET "ddnet_proxy_names"
#define INPUTS_STREAM "ddnet_proxy_inputs"
#define INPUTS_PREFIX "ddnet.proxy.inputs."
#define COMMANDS_SUBJECT "ddnet.proxy.commands"
#define NOTICES_SUBJECT "ddnet.proxy.notices"
#define NAME_TTL_NS (300 * NS_PER_S)

enum { BUS_KEY_MAX = 511, BUS_VALUE_MAX = 8192 };

struct bus_identity {
    char instance[INSTANCE_NAME_MAX + 1];
    uint64_t run; /* New at each start, so that two instances of one name are still two. */
};

/* Any text as one part of a key or subject. */
void bus_write_token(struct writer *w, const char *text);

void bus_write_sanction_version_key(struct writer *w, const struct sanction *sanction,
                                    const char *instance);
/* Sets the kind, range and route. `instance` is empty if it holds on all of them. */
bool bus_read_sanction_version_key(const char *key, struct sanction *out,
                                   char instance[INSTANCE_NAME_MAX + 1], struct error *err);
void bus_write_sanction_version(struct writer *w, const struct sanction_version *version,
                                const char *instance);
/* Fails unless the value is about `target`, as its key was. */
bool bus_read_sanction_version(const char *text, size_t len, const struct sanction *target,
                               struct sanction_version *out, struct error *err);

void bus_write_claim_key(struct writer *w, const struct name_claim *claim);
/* Gives a claim that is not held. */
bool bus_read_claim_key(const char *key, struct name_claim *out, struct error *err);
void bus_write_claim(struct writer *w, const struct name_claim *claim, const char *instance);
/* Fills in the rest of a claim whose key has been read. */
bool bus_read_claim(const char *text, size_t len, struct name_claim *claim, struct error *err);

/* Only for one that command_is_shared(). */
void bus_write_command(struct writer *w, const struct command *command,
                       const struct bus_identity *from);
bool bus_read_command(const char *text, size_t len, struct command *out, struct bus_identity *from,
                      struct error *err);

void bus_write_notice(struct writer *w, const struct notice *notice,
                      const struct bus_identity *from);
bool bus_read_notice(const char *text, size_t len, struct notice *out, struct error *err);

/* An address as the last part of an input's subject. */
void bus_write_client_token(struct writer *w, const struct addr *client);
void bus_write_input(struct writer *w, const struct player_input *input, const char *instance);
/* For a message that holds one, a new reference with its client; else NULL. */
json_t *bus_read_input(const char *text, size_t len, struct addr *client, struct error *err);
