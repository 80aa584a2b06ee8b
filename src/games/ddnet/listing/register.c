#include "games/ddnet/listing/register.h"

#include "base/text.h"

#include <inttypes.h>
#include <sodium/utils.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A master drops an address after 30 s. */
#define REFRESH_NS (15 * NS_PER_S)
#define CHANGE_SPACING_NS NS_PER_S
#define FIRST_RETRY_NS (2 * NS_PER_S)
enum { RETRY_DOUBLINGS = 5, NONE_ACCEPTED = -1 };

static const struct kind {
    const char *name;
    bool sixup;
    bool v4;
} kinds[REGISTRATIONS_MAX] = {
    { "tw0.6/ipv4", false, true },
    { "tw0.6/ipv6", false, false },
    { "tw0.7/ipv4", true, true },
    { "tw0.7/ipv6", true, false },
};

PRINTF_LIKE(3) static void add_header(struct post *post, const char *name, const char *format, ...)
{
    struct post_header *header = post->headers;
    va_list arguments;

    while (header->name)
        header++;
    header->name = name;
    va_start(arguments, format);
    vsnprintf(header->value, sizeof header->value, format, arguments);
    va_end(arguments);
}

/* The master lists the IP that the connection comes from, so that must be the listener's. */
static struct ip source_of(const struct ddnet_register *reg, size_t slot)
{
    const struct ip *listen = &reg->target.address.ip;

    if (!ip_is_any(listen))
        return *listen;
    return kinds[slot].v4 ? ip_from_v4(0) : (struct ip){ 0 };
}

static bool listens_in_family(const struct ddnet_register *reg, size_t slot)
{
    const struct ip *listen = &reg->target.address.ip;

    return ip_is_v4(listen) == kinds[slot].v4 || (ip_is_any(listen) && !ip_is_v4(listen));
}

static struct post *post_new(const struct ddnet_register *reg, size_t slot, size_t body_len)
{
    struct post *post = calloc(1, sizeof *post + body_len);

    if (!post)
        return NULL;
    post->url = reg->target.url;
    post->source = source_of(reg, slot);
    post->body_len = body_len;
    memcpy(post->body, reg->entry, body_len);
    add_header(post, "Address", "tw-0.%d+udp://connecting-address.invalid:%u",
               kinds[slot].sixup ? 7 : 6, reg->target.address.port);
    add_header(post, "Secret", "%s", reg->secret);
    return post;
}

static void deactivate(struct protocol_context *ctx, struct ddnet_register *reg, size_t slot)
{
    static const char complaint[] = "the entry was not deleted, so the master lets it expire";
    struct ddnet_registration *one = &reg->registrations[slot];
    struct post *post = one->may_be_listed ? post_new(reg, slot, 0) : NULL;

    if (post) {
        add_header(post, "Action", "delete");
        post->complaint = complaint;
    }
    if (one->may_be_listed && !(post && protocol_post(ctx, slot, post)))
        protocol_log(ctx, LOG_WARN, complaint, FIELD_TEXT("error", "no room for another request"));
    *one = (struct ddnet_registration){ .busy = one->busy, .stale = one->busy };
}

void ddnet_register_withdraw(struct protocol_context *ctx, struct ddnet_register *reg)
{
    for (size_t slot = 0; slot < REGISTRATIONS_MAX; slot++)
        deactivate(ctx, reg, slot);
    reg->entry_len = 0;
}

/* A version 4 UUID, as the game's server uses. */
static void draw_secret(struct protocol_context *ctx, char out[DDNET_SECRET_LEN + 1])
{
    uint64_t a = protocol_random(ctx);
    uint64_t b = protocol_random(ctx);

    snprintf(out, DDNET_SECRET_LEN + 1, "%08x-%04x-4%03x-%04x-%012" PRIx64, (unsigned)(a >> 32),
             (unsigned)(a >> 16 & 0xffff), (unsigned)(a & 0xfff), (unsigned)(b >> 50 | 0x8000),
             b & 0xffffffffffff);
}

/* A master takes only a higher serial, so one that starts again needs a new secret. */
static void begin_entry(struct protocol_context *ctx, struct ddnet_register *reg,
                        const struct ddnet_register_target *target)
{
    reg->target = *target;
    draw_secret(ctx, reg->secret);
    draw_secret(ctx, reg->challenge_secret);
    ctx->route->screen_is_stale = true;
    reg->connless_token = (uint32_t)protocol_random(ctx);
    reg->serial = 0;
    reg->accepted_serial = NONE_ACCEPTED;
}

static bool is_same_target(const struct ddnet_register_target *a,
                           const struct ddnet_register_target *b)
{
    return strcmp(a->url.text, b->url.text) == 0 && addr_equal(&a->address, &b->address) &&
           strcmp(a->community_token, b->community_token) == 0;
}

void ddnet_register_offer(struct protocol_context *ctx, struct ddnet_register *reg,
                          const struct ddnet_register_target *target, const char *entry, size_t len,
                          bool sixup)
{
    if (!is_same_target(&reg->target, target))
        ddnet_register_withdraw(ctx, reg);
    if (reg->entry_len == 0)
        begin_entry(ctx, reg, target);
    else if (len != reg->entry_len || memcmp(entry, reg->entry, len) != 0)
        reg->serial++;
    memcpy(reg->entry, entry, len);
    reg->entry_len = len;

    for (size_t slot = 0; slot < REGISTRATIONS_MAX; slot++) {
        struct ddnet_registration *one = &reg->registrations[slot];

        if (!listens_in_family(reg, slot) || (kinds[slot].sixup && !sixup)) {
            deactivate(ctx, reg, slot);
        } else if (!one->active) {
            one->active = true;
            one->status = (struct listing_status){ LISTING_PENDING, "waiting for the master" };
        }
    }
}

PRINTF_LIKE(4)
static void back_off(const struct protocol_context *ctx, struct ddnet_registration *one,
                     enum listing_state state, const char *format, ...)
{
    char reason[2 * LISTING_REASON_MAX];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(reason, sizeof reason, format, arguments);
    va_end(arguments);
    one->status.state = state;
    text_copy(one->status.reason, sizeof one->status.reason, reason);
    one->due_ns = ctx->now_ns + (FIRST_RETRY_NS << MIN(one->failures, RETRY_DOUBLINGS));
    one->failures++;
}

static void send_post(struct protocol_context *ctx, struct ddnet_register *reg, size_t slot)
{
    struct ddnet_registration *one = &reg->registrations[slot];
    bool with_entry = reg->accepted_serial != reg->serial;
    struct post *post = post_new(reg, slot, with_entry ? reg->entry_len : 0);

    if (post) {
        add_header(post, "Challenge-Secret", "%s:%s", reg->challenge_secret, kinds[slot].name);
        add_header(post, "Info-Serial", "%" PRId64, reg->serial);
        if (one->token[0])
            add_header(post, "Challenge-Token", "%s", one->token);
        if (kinds[slot].sixup)
            add_header(post, "Connless-Token", "%08" PRIx32, reg->connless_token);
        if (with_entry)
            add_header(post, "Content-Type", "application/json");
        if (reg->target.community_token[0])
            add_header(post, "Community-Token", "%s", reg->target.community_token);
    }
    one->busy = post && protocol_post(ctx, slot, post);
    one->may_be_listed |= one->token[0] != '\0';
    one->sent_entry = with_entry;
    one->sent_serial = reg->serial;
    one->has_new_token = false;
    if (with_entry)
        reg->next_change_ns = ctx->now_ns + CHANGE_SPACING_NS;
    if (!one->busy)
        back_off(ctx, one, LISTING_NO_MASTER, "no room for another request");
}

/* Any one registration will do, since they share the entry. */
static bool is_to_send_change(const struct protocol_context *ctx, const struct ddnet_register *reg)
{
    for (size_t slot = 0; slot < REGISTRATIONS_MAX; slot++) {
        const struct ddnet_registration *one = &reg->registrations[slot];

        if (one->busy && one->sent_entry && one->status.state == LISTING_LISTED)
            return false;
    }
    return reg->accepted_serial != reg->serial && ctx->now_ns >= reg->next_change_ns;
}

void ddnet_register_step(struct protocol_context *ctx, struct ddnet_register *reg)
{
    for (size_t slot = 0; slot < REGISTRATIONS_MAX; slot++) {
        struct ddnet_registration *one = &reg->registrations[slot];
        bool due = ctx->now_ns >= one->due_ns;
        /* Once for each turn, or a master that never takes its tokens would be asked without end.
         */
        bool challenged = one->challenges_awaited && one->has_new_token && !one->hurried;

        if (!one->active || one->busy)
            continue;
        if (due || challenged ||
            (one->status.state == LISTING_LISTED && is_to_send_change(ctx, reg))) {
            one->hurried = challenged;
            send_post(ctx, reg, slot);
        }
    }
}

static void await_challenge(const struct protocol_context *ctx, const struct ddnet_register *reg,
                            struct ddnet_registration *one)
{
    if (one->challenges_awaited++ == 0)
        back_off(ctx, one, LISTING_PENDING, "waiting for the master's challenge");
    else if (one->hurried)
        back_off(ctx, one, LISTING_REFUSED, "the master does not take the token of its challenge");
    else if (one->has_new_token)
        back_off(ctx, one, one->status.state == LISTING_REFUSED ? LISTING_REFUSED : LISTING_PENDING,
                 "the master has not taken the token of its challenge yet");
    else
        back_off(ctx, one, LISTING_NO_CHALLENGE,
                 "the master's challenge does not arrive on port %u", reg->target.address.port);
    /* The master is well, and each post has it send again what a full queue may have lost. */
    if (!one->hurried && !one->has_new_token)
        one->due_ns =
            MIN(one->due_ns, ctx->now_ns + (ctx->route->flooded ? FIRST_RETRY_NS : REFRESH_NS));
}

void ddnet_register_see_result(struct protocol_context *ctx, struct ddnet_register *reg,
                               size_t slot, const struct post_result *result)
{
    struct ddnet_registration *one = &reg->registrations[slot];
    const char *word = json_string_value(json_object_get(result->json, "status"));
    const char *message = json_string_value(json_object_get(result->json, "message"));
    bool stale = one->stale;

    one->busy = one->stale = false;
    if (stale)
        return;
    if (!word || result->status != 200)
        word = "";
    if (strcmp(word, "success") == 0) {
        one->status = (struct listing_status){ LISTING_LISTED };
        one->may_be_listed = true;
        one->failures = one->challenges_awaited = 0;
        one->due_ns = ctx->now_ns + REFRESH_NS;
        if (one->sent_entry)
            reg->accepted_serial = MAX(reg->accepted_serial, one->sent_serial);
    } else if (strcmp(word, "need_challenge") == 0) {
        await_challenge(ctx, reg, one);
    } else if (strcmp(word, "need_info") == 0 && !one->sent_entry) {
        reg->accepted_serial = NONE_ACCEPTED;
        one->due_ns = ctx->now_ns;
    } else if (!result->status) {
        back_off(ctx, one, LISTING_NO_MASTER, "%s", result->failure);
    } else if (message) {
        back_off(ctx, one, LISTING_REFUSED, "the master refuses with status %d: %s", result->status,
                 message);
    } else {
        back_off(ctx, one, LISTING_NO_MASTER, "the master's answer, with status %d, makes no sense",
                 result->status);
    }
}

bool ddnet_register_see_challenge(struct ddnet_register *reg,
                                  const struct ddnet_challenge *challenge)
{
    const char *secret = challenge->secret;

    if (strlen(secret) <= DDNET_SECRET_LEN || secret[DDNET_SECRET_LEN] != ':' ||
        sodium_memcmp(secret, reg->challenge_secret, DDNET_SECRET_LEN) != 0)
        return false;
    for (size_t slot = 0; slot < REGISTRATIONS_MAX; slot++) {
        struct ddnet_registration *one = &reg->registrations[slot];

        if (one->active && strcmp(&secret[DDNET_SECRET_LEN + 1], kinds[slot].name) == 0) {
            text_copy(one->token, sizeof one->token, challenge->token);
            one->has_new_token = true;
            return true;
        }
    }
    return false;
}

void ddnet_register_log_gaps(struct protocol_context *ctx, struct ddnet_register *reg)
{
    for (size_t slot = 0; slot < REGISTRATIONS_MAX; slot++) {
        struct ddnet_registration *one = &reg->registrations[slot];
        enum listing_state failure =
            one->status.state == LISTING_LISTED ? LISTING_OFF : one->status.state;

        if (failure == one->logged || failure == LISTING_PENDING)
            continue;
        one->logged = failure;
        if (failure == LISTING_OFF)
            protocol_log(ctx, LOG_INFO, "also listed", FIELD_TEXT("as", kinds[slot].name));
        else
            protocol_log(ctx, LOG_WARN, "only partly listed",
                         FIELD_TEXT("missing", kinds[slot].name),
                         FIELD_TEXT("reason", one->status.reason));
    }
}

void ddnet_register_describe(const struct ddnet_register *reg, struct listing_info *info)
{
    for (size_t slot = 0; slot < REGISTRATIONS_MAX; slot++) {
        const struct ddnet_registration *one = &reg->registrations[slot];

        if (!one->active)
            continue;
        if (info->registration_count == 0 || one->status.state < info->status.state)
            info->status = one->status;
        info->registrations[info->registration_count].name = kinds[slot].name;
        info->registrations[info->registration_count++].status = one->status;
    }
}
