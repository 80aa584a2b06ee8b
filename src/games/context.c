#include "games/context.h"

void protocol_send(struct protocol_context *ctx, enum direction direction, const uint8_t *data,
                   size_t len)
{
    ctx->host->send(ctx, direction, data, len);
}

void protocol_replace(struct protocol_context *ctx, const uint8_t *data, size_t len, bool rewritten)
{
    ctx->host->replace(ctx, data, len, rewritten);
}

void protocol_send_public(struct protocol_context *ctx, const struct peer *to, const uint8_t *data,
                          size_t len)
{
    ctx->host->send_public(ctx, to, data, len);
}

void protocol_ask_server(struct protocol_context *ctx, const uint8_t *data, size_t len)
{
    ctx->host->ask_server(ctx, data, len);
}

bool protocol_resolve(struct protocol_context *ctx, size_t slot, const struct endpoint *endpoint)
{
    return ctx->host->resolve(ctx, slot, endpoint);
}

void protocol_end(struct protocol_context *ctx, const char *reason)
{
    ctx->host->end(ctx, reason);
}

void protocol_emit(struct protocol_context *ctx, enum event_kind kind, const char *text,
                   uint16_t port)
{
    ctx->host->emit(ctx, kind, text, port);
}

bool protocol_submit(struct protocol_context *ctx, const struct command *command)
{
    return ctx->host->submit(ctx, command);
}

bool protocol_find_mute(struct protocol_context *ctx, struct sanction *out)
{
    return ctx->host->find_mute(ctx, out);
}

bool protocol_claim_name(struct protocol_context *ctx, const char *wanted, bool unconfirmed,
                         char granted[GAME_NAME_MAX + 1])
{
    return ctx->host->claim_name(ctx, wanted, unconfirmed, granted);
}

bool protocol_name_is_free(struct protocol_context *ctx, const char *wanted)
{
    return ctx->host->name_is_free(ctx, wanted);
}

void protocol_record_input(struct protocol_context *ctx, struct player_input *input)
{
    ctx->host->record_input(ctx, input);
}

uint64_t protocol_random(struct protocol_context *ctx)
{
    return ctx->host->random(ctx);
}
