#include "games/ddnet/listing/info.h"

#include "base/text.h"
#include "games/ddnet/wire/message.h"

#include <stdlib.h>

#define ONES "\xff\xff\xff\xff"
#define PLAIN_HEADER "\xff\xff" ONES
#define READ_TEXT(r, field) read_text(r, field, sizeof(field))

enum { TAG_BYTES = 4, HEADER_BYTES = 6, LEGACY_CLIENTS_PER_PART = 24 };
enum { HEAD_FIELDS = 9, EXTENDED_HEAD_FIELDS = 12 };

static const char *const first_tags[] = {
    [DDNET_INFO_VANILLA] = "inf3",
    [DDNET_INFO_LEGACY] = "dtsf",
    [DDNET_INFO_EXTENDED] = "iext",
};

bool ddnet_info_query_read(struct reader data, enum ddnet_info_form *form, uint32_t *token)
{
    bool extended = reader_match(&data, "xe", 2);
    uint16_t high = 0;
    uint8_t low;

    if (!(extended ? reader_be16(&data, &high) && reader_skip(&data, 2)
                   : reader_match(&data, PLAIN_HEADER, HEADER_BYTES)))
        return false;
    if (reader_match(&data, ONES "gie3", 4 + TAG_BYTES))
        *form = extended ? DDNET_INFO_EXTENDED : DDNET_INFO_VANILLA;
    else if (reader_match(&data, ONES "fstd", 4 + TAG_BYTES))
        *form = DDNET_INFO_LEGACY;
    else
        return false;
    if (!reader_u8(&data, &low))
        return false;
    *token = *form == DDNET_INFO_EXTENDED ? (uint32_t)high << 8 | low : low;
    return true;
}

void ddnet_info_query_write(struct writer *w, enum ddnet_info_form form, uint32_t token)
{
    if (form == DDNET_INFO_EXTENDED) {
        writer_text(w, "xe");
        writer_be16(w, (uint16_t)(token >> 8));
        writer_be16(w, 0);
    } else {
        writer_text(w, PLAIN_HEADER);
    }
    writer_text(w, form == DDNET_INFO_LEGACY ? ONES "fstd" : ONES "gie3");
    writer_u8(w, (uint8_t)token);
}

static bool read_number(struct reader *r, int32_t *out)
{
    const char *text;
    char *end;
    long long number;

    if (!reader_string(r, &text))
        return false;
    number = strtoll(text, &end, 10);
    *out = (int32_t)number;
    return end != text && !*end && *out == number;
}

static bool read_text(struct reader *r, char *out, size_t size)
{
    const char *text;

    if (!reader_string(r, &text))
        return false;
    text_copy(out, size, text);
    return true;
}

static bool skip_fields(struct reader *r, unsigned count)
{
    const char *text;

    while (count > 0 && reader_string(r, &text))
        count--;
    return count == 0;
}

/* Reads past the head, and finds the part's place on the way. */
static bool skip_head(struct reader *r, struct ddnet_info_part *part, bool continues)
{
    int32_t number;

    if (continues) {
        if (!read_number(r, &number) || number < 1)
            return false;
        part->index = (unsigned)number;
        return skip_fields(r, 1);
    }
    if (!skip_fields(r, part->form == DDNET_INFO_EXTENDED ? EXTENDED_HEAD_FIELDS : HEAD_FIELDS))
        return false;
    if (part->form != DDNET_INFO_LEGACY)
        return true;
    if (!ddnet_read_int(r, &number) || number < 0)
        return false;
    part->index = ((unsigned)number + LEGACY_CLIENTS_PER_PART - 1) / LEGACY_CLIENTS_PER_PART;
    return true;
}

bool ddnet_info_part_read(struct ddnet_info_part *part, struct reader data)
{
    struct reader past_head;
    bool continues;
    size_t form = 0;

    if (!reader_match(&data, PLAIN_HEADER ONES, HEADER_BYTES + 4))
        return false;
    continues = reader_match(&data, "iex+", TAG_BYTES);
    while (!continues && !reader_match(&data, first_tags[form], TAG_BYTES))
        if (++form == ARRAY_LEN(first_tags))
            return false;
    *part = (struct ddnet_info_part){ .form = continues ? DDNET_INFO_EXTENDED
                                                        : (enum ddnet_info_form)form };
    if (!read_number(&data, &part->token))
        return false;
    past_head = data;
    return skip_head(&past_head, part, continues) &&
           reader_part(&data, past_head.pos - data.pos, &part->head) &&
           reader_part(&data, reader_left(&data), &part->clients);
}

void ddnet_info_part_write(struct writer *w, const struct ddnet_info_part *part)
{
    bool continues = part->form == DDNET_INFO_EXTENDED && part->index > 0;

    writer_text(w, PLAIN_HEADER ONES);
    writer_text(w, continues ? "iex+" : first_tags[part->form]);
    writer_printf(w, "%d", part->token);
    writer_u8(w, 0);
    writer_bytes(w, part->head.data, part->head.len);
    writer_bytes(w, part->clients.data, part->clients.len);
}

static bool read_head(struct ddnet_info *info, struct reader r, bool extended)
{
    return READ_TEXT(&r, info->version) && READ_TEXT(&r, info->name) && READ_TEXT(&r, info->map) &&
           (!extended || (read_number(&r, &info->map_crc) && read_number(&r, &info->map_size))) &&
           READ_TEXT(&r, info->game_type) && read_number(&r, &info->flags) &&
           read_number(&r, &info->player_count) && read_number(&r, &info->max_players) &&
           read_number(&r, &info->client_count) && read_number(&r, &info->max_clients) &&
           info->client_count >= 0;
}

static bool read_client(struct ddnet_info_client *client, struct reader *r, bool extended)
{
    int32_t is_player;

    if (!READ_TEXT(r, client->name) || !READ_TEXT(r, client->clan) ||
        !read_number(r, &client->country) || !read_number(r, &client->score) ||
        !read_number(r, &is_player))
        return false;
    client->is_player = is_player != 0;
    return skip_fields(r, extended ? 1 : 0);
}

bool ddnet_info_add(struct ddnet_info *info, const struct ddnet_info_part *part)
{
    bool extended = part->form == DDNET_INFO_EXTENDED;
    struct reader r = part->clients;

    if (part->index == 0 && !read_head(info, part->head, extended))
        return false;
    for (; reader_left(&r) > 0; info->listed++)
        if (info->listed == DDNET_INFO_CLIENTS_MAX ||
            !read_client(&info->clients[info->listed], &r, extended))
            return false;
    return true;
}
