/* Between the bus thread's items and NATS messages. */
#pragma once

#include "store/nats/bus.h"
#include "store/nats/watch.h"

#define SANCTIONS_STREAM "KV_" SANCTIONS_BUCKET
#define SANCTIONS_PREFIX "$KV." SANCTIONS_BUCKET "."
#define NAMES_STREAM "KV_" NAMES_BUCKET
#define NAMES_PREFIX "$KV." NAMES_BUCKET "."

struct subject {
    char text[BUS_KEY_MAX + 128];
};

/* These deliver what the entry says, or that it was skipped. */
typedef void entry_reader(struct bus *bus, const struct stream_entry *entry);
entry_reader translate_sanction_version;
entry_reader translate_claim;
entry_reader translate_command;
entry_reader translate_history_entry;
entry_reader translate_notice;
/* Delivers that the sanctions bucket has no such key. */
void translate_absence(struct bus *bus, const char *key);

/* The prefix, then the key of this sanction's kind, range and route. */
struct subject sanction_version_subject(const struct bus *bus, const char *prefix,
                                        const struct sanction *sanction);
/*
 * Publishes a version, a claim, a command or a notice without waiting. The answer about a version
 * goes to reply_prefix followed by its key.
 */
natsStatus translate_out(const struct bus *bus, natsConnection *nats, const char *reply_prefix,
                         const struct bus_item *item);
