#include "store/nats/translate.h"

#include "store/history_format.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* A bucket that someone else made may take other subjects too. */
static const char *key_of(const struct stream_entry *entry, const char *prefix)
{
    size_t len = strlen(prefix);

    return strncmp(entry->subject, prefix, len) == 0 ? entry->subject + len : "";
}

static void skip(struct bus *bus, const struct stream_entry *entry, struct error *why)
{
    error_prefix(why, "%.200s: ", entry->subject);
    bus_report(bus, BUS_SKIPPED, why);
}

void translate_sanction_version(struct bus *bus, const struct stream_entry *entry)
{
    struct bus_item item = { .revision = entry->revision, .time_ms = entry->time_ms };
    char instance[INSTANCE_NAME_MAX + 1];
    struct sanction target;
    struct error why;

    if (!bus_read_sanction_version_key(key_of(entry, SANCTIONS_PREFIX), &target, instance, &why)) {
        if (!entry->removed && !entry->expired)
            skip(bus, entry, &why);
        return;
    }
    if (instance[0] && strcmp(instance, bus->self.instance) != 0)
        return;
    if (entry->removed) {
        item.kind = BUS_DELETED;
    } else if (entry->expired) {
        item.kind = BUS_EXPIRED;
    } else if (bus_read_sanction_version(entry->data, entry->len, &target, &item.version, &why)) {
        item.kind = BUS_SANCTION_VERSION;
    } else {
        item.kind = BUS_NO_SANCTION_VERSION;
        skip(bus, entry, &why);
    }
    if (item.kind != BUS_SANCTION_VERSION)
        item.version = (struct sanction_version){ target };
    bus_deliver(bus, &item);
}

void translate_absence(struct bus *bus, const char *key)
{
    struct bus_item item = { .kind = BUS_NO_SANCTION_VERSION };
    char instance[INSTANCE_NAME_MAX + 1];
    struct error ignored;

    if (bus_read_sanction_version_key(key, &item.version.sanction, instance, &ignored))
        bus_deliver(bus, &item);
}

void translate_claim(struct bus *bus, const struct stream_entry *entry)
{
    struct bus_item item = { .kind = BUS_CLAIM, .time_ms = entry->time_ms };
    bool gone = entry->removed || entry->expired;
    struct error why;

    if (bus_read_claim_key(key_of(entry, NAMES_PREFIX), &item.claim, &why) &&
        (gone || bus_read_claim(entry->data, entry->len, &item.claim, &why)))
        bus_deliver(bus, &item);
    else if (!gone)
        skip(bus, entry, &why);
}

void translate_command(struct bus *bus, const struct stream_entry *entry)
{
    struct bus_item item = { .kind = BUS_COMMAND };
    struct bus_identity from;
    struct error why;

    if (!bus_read_command(entry->data, entry->len, &item.command, &from, &why))
        skip(bus, entry, &why);
    else if (from.run != bus->self.run && !item.command.is_repeat)
        bus_deliver(bus, &item);
}

void translate_history_entry(struct bus *bus, const struct stream_entry *entry)
{
    struct bus_item item = { .kind = BUS_HISTORY_ENTRY };
    struct error why;

    if (history_read_message(entry->data, entry->len, &item.entry, &why))
        bus_deliver(bus, &item);
    else
        skip(bus, entry, &why);
}

void translate_notice(struct bus *bus, const struct stream_entry *entry)
{
    struct bus_item item = { .kind = BUS_NOTICE };
    struct error why;

    if (!bus_read_notice(entry->data, entry->len, &item.notice, &why))
        skip(bus, entry, &why);
    else if (item.notice.run != bus->self.run)
        bus_deliver(bus, &item);
}

struct subject sanction_version_subject(const struct bus *bus, const char *prefix,
                                        const struct sanction *sanction)
{
    struct subject subject;
    struct writer w = writer_of(subject.text, sizeof subject.text);

    writer_text(&w, prefix);
    bus_write_sanction_version_key(&w, sanction, bus->self.instance);
    writer_finish(&w);
    return subject;
}

static natsStatus publish(natsConnection *nats, const char *subject, const char *reply,
                          const struct writer *value, const char *header, const char *header_value)
{
    natsMsg *message = NULL;
    natsStatus status =
        natsMsg_Create(&message, subject, reply, (const char *)value->data, (int)value->len);

    if (status == NATS_OK && header)
        status = natsMsgHeader_Set(message, header, header_value);
    if (status == NATS_OK)
        status = natsConnection_PublishMsg(nats, message);
    natsMsg_Destroy(message);
    return status;
}

/* An instance that reads only CIDRs takes the first message for the first of them. */
static natsStatus publish_command(const struct bus *bus, natsConnection *nats,
                                  const struct command *whole)
{
    struct cidr parts[SPAN_CIDRS_MAX];
    size_t count = span_split(&whole->target.range, parts);
    struct command command = *whole;
    natsStatus status = NATS_OK;

    for (size_t i = 0; status == NATS_OK && i < count; i++) {
        char json[BUS_VALUE_MAX];
        struct writer value = writer_of(json, sizeof json);

        command.is_repeat = i > 0;
        if (command.is_repeat)
            command.target.range = span_of_cidr(&parts[i]);
        bus_write_command(&value, &command, &bus->self);
        status = publish(nats, COMMANDS_SUBJECT, NULL, &value, NULL, NULL);
    }
    return status;
}

natsStatus translate_out(const struct bus *bus, natsConnection *nats, const char *reply_prefix,
                         const struct bus_item *item)
{
    char json[BUS_VALUE_MAX];
    struct writer value = writer_of(json, sizeof json);
    char revision[sizeof "18446744073709551615"];
    struct subject subject;
    struct writer key = writer_of(subject.text, sizeof subject.text);

    switch (item->kind) {
    case BUS_SANCTION_VERSION:
        bus_write_sanction_version(&value, &item->version, bus->self.instance);
        snprintf(revision, sizeof revision, "%" PRIu64, item->revision);
        return publish(
            nats, sanction_version_subject(bus, SANCTIONS_PREFIX, &item->version.sanction).text,
            sanction_version_subject(bus, reply_prefix, &item->version.sanction).text, &value,
            "Nats-Expected-Last-Subject-Sequence", revision);
    case BUS_CLAIM:
        writer_text(&key, NAMES_PREFIX);
        bus_write_claim_key(&key, &item->claim);
        if (item->claim.held)
            bus_write_claim(&value, &item->claim, bus->self.instance);
        return publish(nats, writer_finish(&key), NULL, &value,
                       item->claim.held ? NULL : "KV-Operation", "DEL");
    case BUS_COMMAND:
        return publish_command(bus, nats, &item->command);
    case BUS_NOTICE:
        bus_write_notice(&value, &item->notice, &bus->self);
        return publish(nats, NOTICES_SUBJECT, NULL, &value, NULL, NULL);
    default:
        return NATS_OK;
    }
}
