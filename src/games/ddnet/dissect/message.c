#include "games/ddnet/dissect/message.h"

#include "games/ddnet/wire/speech.h"

#include <string.h>

/* How much of a text comes before its secret: all up to the word that announces it. */
static size_t public_length(unsigned kind, const char *text, size_t len)
{
    char start[DDNET_BODY_READ_MAX + 1];
    size_t harmless = 0;
    size_t secret = len;

    if (!ddnet_text_is_secret(kind, text))
        return len;
    while (harmless + 1 < secret) {
        size_t middle = (harmless + secret) / 2;

        memcpy(start, text, middle);
        start[middle] = 0;
        *(ddnet_text_is_secret(kind, start) ? &secret : &harmless) = middle;
    }
    return secret + (text[secret] == ' ');
}

static void describe_text(unsigned kind, struct ddnet_recollection *memory,
                          struct shown_field *field)
{
    static const char refusal[] = "Wrong password";
    static const char answer[] = "Value: ";
    const char *text = (const char *)field->bytes;
    const char *value = kind == DDNET_RCON_LINE ? strstr(text, answer) : NULL;

    /* The server's own "Wrong password 1/30." only counts the tries. */
    if (kind != DDNET_RCON_LINE || strncmp(text, refusal, strlen(refusal)) != 0)
        field->public_len = public_length(kind, text, field->len);
    if (value && (!memory || memory->asked_for_secret))
        field->public_len = MIN(field->public_len, (size_t)(value - text) + strlen(answer));
    if (memory && kind == DDNET_RCON_CMD)
        memory->asked_for_secret |= ddnet_text_is_secret(kind, text);
}

static void read_numbers(const struct ddnet_value *value, struct shown_message *out)
{
    struct reader r = reader_of(value->bytes, value->len);

    while (out->number_count < SHOWN_NUMBERS_MAX &&
           ddnet_read_int(&r, &out->numbers[out->number_count]))
        out->number_count++;
}

static void describe_tuning(const struct ddnet_wire *wire, struct ddnet_recollection *memory,
                            struct shown_message *out)
{
    out->fields[0].type = SHOWN_COUNT;
    if (!memory)
        return;
    for (unsigned i = 0; memory->tuning_count == out->number_count && i < out->number_count; i++) {
        const char *name = ddnet_tuning_name(ddnet_tuning_at(wire, out->number_count, i));

        if (memory->tuning[i] != out->numbers[i])
            out->fields[out->field_count++] = (struct shown_field){
                .name = name ? name : "unknown",
                .type = SHOWN_CHANGE,
                .number = out->numbers[i],
                .before = memory->tuning[i],
            };
    }
    if (memory->tuning_count == out->number_count && out->field_count == 1)
        out->remark = "unchanged";
    memory->tuning_count = out->number_count;
    memcpy(memory->tuning, out->numbers, sizeof memory->tuning);
}

static void describe_field(unsigned kind, const struct ddnet_field *known,
                           const struct ddnet_value *value, struct ddnet_recollection *memory,
                           struct shown_message *out)
{
    struct shown_field *field = &out->fields[out->field_count++];

    *field = (struct shown_field){ .name = known->name,
                                   .type = SHOWN_TEXT,
                                   .number = value->number,
                                   .bytes = value->bytes,
                                   .len = value->len,
                                   .public_len = value->len };
    switch (known->type) {
    case DDNET_FIELD_INT:
        field->type = SHOWN_NUMBER;
        break;
    case DDNET_FIELD_CRC:
        field->type = SHOWN_HEX32;
        break;
    case DDNET_FIELD_UUID:
    case DDNET_FIELD_SHA256:
        field->type = SHOWN_BYTES;
        break;
    case DDNET_FIELD_INTS:
        field->type = SHOWN_NUMBERS;
        read_numbers(value, out);
        break;
    case DDNET_FIELD_SECRET:
        field->public_len = 0;
        break;
    case DDNET_FIELD_TEXT:
        describe_text(kind, memory, field);
        break;
    case DDNET_FIELD_STRING:
        break;
    }
}

static void describe_unknown(const struct ddnet_message *message, struct shown_message *out)
{
    out->fields[out->field_count++] =
        message->uuid ? (struct shown_field){ "uuid", SHOWN_BYTES, .bytes = message->uuid,
                                              .len = DDNET_UUID_BYTES }
                      : (struct shown_field){ message->system ? "system_id" : "game_id",
                                              SHOWN_NUMBER, message->wire_id };
}

static int32_t number_in(const struct ddnet_message *message, const char *name)
{
    struct ddnet_value value;

    return ddnet_message_field(message, name, &value) ? value.number : -1;
}

/* Adds 0.6's `team` and `id` to 0.7's chat, so that one script reads both. */
static void describe_mode(const struct ddnet_message *message, int32_t own_id,
                          struct shown_message *out)
{
    enum { TEAM_WHISPER_SENT = 2, TEAM_WHISPER_RECEIVED = 3 };
    int32_t mode = number_in(message, "mode");
    int32_t id = number_in(message, "sender");
    int32_t team = mode == DDNET_CHAT_TEAM;

    if (mode == DDNET_CHAT_WHISPER && (message->kind == DDNET_CL_SAY || id == own_id)) {
        team = TEAM_WHISPER_SENT;
        id = number_in(message, "target");
    } else if (mode == DDNET_CHAT_WHISPER) {
        team = TEAM_WHISPER_RECEIVED;
    }
    out->fields[out->field_count++] = (struct shown_field){ "team", SHOWN_NUMBER, team };
    if (message->kind == DDNET_SV_CHAT)
        out->fields[out->field_count++] = (struct shown_field){ "id", SHOWN_NUMBER, id };
}

/* A server joins the name and the arguments, so a secret may begin in either. */
static void describe_command(const struct ddnet_message *message, struct shown_message *out)
{
    struct ddnet_speech speech;
    const char *line = ddnet_speech_read(message, &speech);
    size_t left = line ? public_length(message->kind, line, strlen(line)) : 0;

    for (size_t i = 0; i < out->field_count; i++) {
        left -= left > 0; /* The slash, and then the space. */
        out->fields[i].public_len = MIN(left, out->fields[i].len);
        left -= out->fields[i].public_len;
    }
}

void ddnet_dissect_message(const struct ddnet_wire *wire, const struct ddnet_chunk *chunk,
                           struct ddnet_recollection *recollection, bool is_news, bool corrupted,
                           struct shown_message *out)
{
    struct ddnet_recollection *memory = is_news ? recollection : NULL;
    const struct ddnet_message whole = ddnet_message_of(wire, chunk->body, chunk->len);
    struct ddnet_message message = whole;
    const struct ddnet_field *known = ddnet_fields_of(wire, message.kind);
    struct ddnet_value value;

    out->name = ddnet_message_name(message.kind);
    out->body = chunk->body;
    out->body_len = chunk->len;
    out->size = reader_left(&message.fields);
    for (; known->name && ddnet_read_field(&message.fields, known->type, &value); known++)
        describe_field(message.kind, known, &value, memory, out);
    out->shows_size = out->field_count == 0 && out->size > 0;
    /* A string that has no end was not shown, and may be a secret. */
    out->body_is_secret = corrupted || (known->name && reader_left(&message.fields) > 0) ||
                          strcmp(out->name, "save-code@netmsg.ddnet.org") == 0;
    if (message.kind == DDNET_UNKNOWN)
        describe_unknown(&message, out);
    if (message.kind == DDNET_SV_TUNEPARAMS)
        describe_tuning(wire, memory, out);
    if (message.kind == DDNET_CL_COMMAND)
        describe_command(&whole, out);
    if (wire->chat_has_modes && (message.kind == DDNET_CL_SAY || message.kind == DDNET_SV_CHAT))
        describe_mode(&whole, recollection->own_id, out);
    if (memory && message.kind == DDNET_SV_CLIENTINFO && number_in(&whole, "is_you") > 0)
        memory->own_id = number_in(&whole, "id");
    for (size_t i = 0; i < out->field_count; i++) {
        struct shown_field *field = &out->fields[i];

        if (corrupted)
            field->public_len = 0;
        out->body_is_secret |= field->type == SHOWN_TEXT && field->public_len < field->len;
    }
}
