/* Any datagram: an info that is read reads the same once written, and fits a 0.7 datagram. */
#include "fuzz.h"

#include "games/ddnet/listing/sixup_info.h"
#include "games/ddnet/wire/packet.h"

#include <stdlib.h>
#include <string.h>

static void require(bool holds)
{
    if (!holds)
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    uint8_t written[2 * DDNET_DATAGRAM_MAX];
    struct writer w = writer_of(written, sizeof written);
    struct ddnet_sixup_query query = { 0 };
    struct ddnet_info info = { 0 };
    struct ddnet_info_part part;
    struct ddnet_info_part again;
    enum ddnet_info_form form;
    uint32_t token;

    ddnet_sixup_query_read(&query, reader_of(data, size));
    if (ddnet_info_query_read(reader_of(data, size), &form, &token))
        require(token < (form == DDNET_INFO_EXTENDED ? 1U << 24 : 1U << 8));
    if (size > DDNET_DATAGRAM_MAX || !ddnet_info_part_read(&part, reader_of(data, size)))
        return 0;
    ddnet_info_part_write(&w, &part);
    require(!w.full && ddnet_info_part_read(&again, reader_of(written, w.len)));
    require(again.form == part.form && again.token == part.token && again.index == part.index);
    require(again.head.len == part.head.len && again.clients.len == part.clients.len);
    require(memcmp(again.clients.data, part.clients.data, part.clients.len) == 0);
    while (ddnet_info_add(&info, &part) && part.clients.len > 0)
        continue;
    w = writer_of(written, DDNET_DATAGRAM_MAX);
    ddnet_sixup_info_write(&w, &query, &(struct ddnet_sixup_info){ .scores_are_times = true },
                           &info, true);
    require(!w.full);
    return 0;
}
