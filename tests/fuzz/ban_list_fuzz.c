/* Any text as a list of bans: what is read must be written and read back the same. */
#include "fuzz.h"

#include "base/span.h"
#include "base/text.h"
#include "moderation/ban_list.h"

#include <stdlib.h>
#include <string.h>

static void require(bool holds)
{
    if (!holds)
        abort();
}

static void check_round_trip(const struct listed_ban *listed)
{
    struct sanction ban = { .range = listed->range, .until_ms = listed->duration_ms };
    struct span span = span_of_cidr(&ban.range);
    char line[BAN_LIST_LINE_BYTES];
    struct writer w = writer_of(line, sizeof line);
    struct ban_list again;
    struct error err;

    require(text_copy(ban.reason, sizeof ban.reason, listed->reason ? listed->reason : ""));
    ban_list_write(&w, &ban, 0);
    require(!w.full && ban_list_parse("export", line, w.len, 0, &again, &err));
    /* An IPv6 range that ends in the block that stands for IPv4 comes back in parts. */
    if (ip_is_v4(&span.first) == ip_is_v4(&span.last))
        require(again.count == 1 && cidr_equal(&again.items[0].range, &ban.range));
    else
        require(again.count == IPV4_PREFIX_BITS - (size_t)ban.range.bits &&
                ip_equal(&again.items[0].range.ip, &span.first));
    require(again.items[0].duration_ms == ban.until_ms);
    require(strlen(again.items[0].reason) == strlen(ban.reason));
    ban_list_fini(&again);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct ban_list list;
    struct error err;

    if (ban_list_parse("list", (const char *)data, size, 0, &list, &err))
        for (size_t i = 0; i < list.count; i++)
            check_round_trip(&list.items[i]);
    else
        require(strncmp(err.text, "list:", strlen("list:")) == 0);
    ban_list_fini(&list);
    return 0;
}
