#include "engine/pool.h"

#include "base/file.h"
#include "base/reader.h"
#include "io/udp.h"

#include <errno.h>
#include <sodium.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* How far a client is moved at most before it has to share. It bounds the time under the lock. */
enum { PROBES_MAX = 256, HOST_BITS_MAX = 62, LOOPBACK_BITS = IPV4_PREFIX_BITS + 8 };

void pool_machine_key(uint8_t key[POOL_KEY_BYTES])
{
    static const char *const sources[] = { "/etc/machine-id", "/var/lib/dbus/machine-id",
                                           "/proc/sys/kernel/random/boot_id" };
    static const uint8_t purpose[] = "midlane source pool";
    char host[HOST_MAX + 1] = "";
    struct error ignored;
    char *id = NULL;
    size_t len = 0;

    for (size_t i = 0; i < ARRAY_LEN(sources) && len < POOL_KEY_BYTES; i++) {
        free(id);
        id = file_read(sources[i], sizeof host, &len, &ignored);
        len = id ? len : 0;
    }
    gethostname(host, sizeof host - 1);
    crypto_generichash(key, POOL_KEY_BYTES, (const uint8_t *)(len ? id : host),
                       len ? len : strlen(host), purpose, sizeof purpose);
    free(id);
}

static uint64_t range_size(const struct cidr *range)
{
    return UINT64_C(1) << MIN(IP_BITS - range->bits, HOST_BITS_MAX);
}

/* A range's first and last address may mean its network and its broadcast. */
uint64_t pool_size(const struct pool *pool)
{
    uint64_t size = range_size(&pool->range);

    return size > 2 ? size - 2 : size;
}

static struct ip address_at(const struct pool *pool, uint64_t index)
{
    uint64_t host = index % pool_size(pool) + (range_size(&pool->range) > 2);
    struct ip ip = pool->range.ip;

    for (size_t i = sizeof ip.bytes; host; host >>= 8)
        ip.bytes[--i] |= (uint8_t)host;
    return ip;
}

static bool is_localhost(const struct ip *ip)
{
    return ip_is_loopback(ip) && (!ip_is_v4(ip) || ip_to_v4(ip) == INADDR_LOOPBACK);
}

/* Servers trust localhost, and cannot ban it. */
static bool is_set_aside(const struct pool *pool, const struct ip *ip)
{
    return is_localhost(ip) || ip_equal(ip, &pool->server);
}

/* The next address from *index on that may be given out. At most two in a row may not. */
static struct ip next_address(const struct pool *pool, uint64_t *index)
{
    struct ip ip = address_at(pool, (*index)++);

    for (int skipped = 0; skipped < 2 && is_set_aside(pool, &ip); skipped++)
        ip = address_at(pool, (*index)++);
    return ip;
}

static bool check_range(const struct pool *pool, struct error *err)
{
    struct addr_text range = cidr_text(&pool->range);
    bool v4 = ip_is_v4(&pool->range.ip);
    uint64_t index = 0;
    struct ip first = next_address(pool, &index);

    if (v4 != ip_is_v4(&pool->server))
        return error_set(err, "source pool \"%s\" cannot reach the server at %s (use an %s range)",
                         range.text, ip_text(&pool->server).text, v4 ? "IPv6" : "IPv4");
    if (is_set_aside(pool, &first))
        return error_set(err, "source pool \"%s\" has no address to give out (use a larger range)",
                         range.text);
    if (ip_is_loopback(&first) && !udp_is_local(&pool->server))
        return error_set(err,
                         "source pool \"%s\" reaches only this machine, not %s (use a routed "
                         "range, or off)",
                         range.text, ip_text(&pool->server).text);
    return true;
}

static bool check_local(const struct pool *pool, struct error *err)
{
    struct addr_text range = cidr_text(&pool->range);
    uint64_t index = 0;
    struct ip first = next_address(pool, &index);
    struct ip last = address_at(pool, pool_size(pool) - 1);

    return (udp_is_local(&first) && udp_is_local(&last)) ||
           error_set(err,
                     "source pool \"%s\" cannot be bound; make it local first with: ip%s "
                     "route add local %s dev lo",
                     range.text, ip_is_v4(&first) ? "" : " -6", range.text);
}

bool pool_init(struct pool *pool, const struct pool_spec *spec, const struct ip *server,
               const uint8_t machine_key[POOL_KEY_BYTES], struct error *err)
{
    struct ip localhost = ip_from_v4(INADDR_LOOPBACK);

    *pool = (struct pool){ .range = spec->range, .server = *server };
    memcpy(pool->key, spec->has_key ? spec->key : machine_key, POOL_KEY_BYTES);
    if (spec->mode == POOL_RANGE) {
        bool suits = check_range(pool, err);

        pool->enabled = suits && check_local(pool, err);
        errno = suits ? EADDRNOTAVAIL : EINVAL;
        return pool->enabled;
    }
    pool->range = cidr_of(&localhost, LOOPBACK_BITS);
    pool->enabled = spec->mode == POOL_AUTO && cidr_contains(&pool->range, server);
    return true;
}

bool pool_table_init(struct pool_table *mappings)
{
    pthread_mutex_init(&mappings->lock, NULL);
    return TABLE_INIT(&mappings->by_source, struct pool_mapping, by_source, source) &&
           TABLE_INIT(&mappings->moved, struct pool_mapping, by_holder, holder);
}

void pool_table_fini(struct pool_table *mappings)
{
    table_fini(&mappings->by_source);
    table_fini(&mappings->moved);
    pthread_mutex_destroy(&mappings->lock);
}

/* Read as bytes, not as a number in memory: bans on a server outlive midlane and its machine. */
static uint64_t hash_of(const struct pool *pool, const struct ip *source_prefix)
{
    uint8_t hash[crypto_shorthash_BYTES] = { 0 };
    struct reader r = reader_of(hash, sizeof hash);
    uint32_t high;
    uint32_t low;

    crypto_shorthash(hash, source_prefix->bytes, sizeof source_prefix->bytes, pool->key);
    reader_be32(&r, &high);
    reader_be32(&r, &low);
    return ((uint64_t)high << 32 | low) % pool_size(pool);
}

static struct pool_mapping *add_mapping(struct pool_table *mappings, const struct ip *source,
                                        const struct pool_holder *holder)
{
    struct pool_mapping *mapping = malloc(sizeof *mapping);

    if (!mapping)
        return NULL;
    *mapping = (struct pool_mapping){ .source = *source, .holder = *holder };
    table_insert(&mappings->by_source, mapping);
    if (!ip_equal(source, &holder->home))
        table_insert(&mappings->moved, mapping);
    return mapping;
}

static struct pool_mapping *find_mapping(struct pool_table *mappings, const struct pool *pool,
                                         const struct pool_holder *holder, uint64_t index,
                                         enum pool_news *news)
{
    struct pool_mapping *moved =
        mappings->moved.count ? table_find(&mappings->moved, holder) : NULL;
    struct pool_mapping *at_home = table_find(&mappings->by_source, &holder->home);

    if (moved)
        return moved;
    if (!at_home)
        return add_mapping(mappings, &holder->home, holder);
    if (ip_equal(&at_home->holder.source_prefix, &holder->source_prefix))
        return at_home;
    for (uint64_t tried = 0; tried < MIN(pool_size(pool), PROBES_MAX); tried++) {
        struct ip other = next_address(pool, &index);

        if (!table_find(&mappings->by_source, &other)) {
            *news = POOL_MOVED;
            return add_mapping(mappings, &other, holder);
        }
    }
    *news = POOL_SHARED;
    return at_home;
}

/* `index` is where to look for another address. */
static struct pool_holder find_home(const struct pool *pool, const struct ip *client,
                                    uint64_t *index)
{
    struct ip localhost = ip_from_v4(INADDR_LOOPBACK);
    struct pool_holder holder = { .source_prefix = ip_source_prefix(client) };

    *index = hash_of(pool, &holder.source_prefix);
    holder.home = next_address(pool, index);
    if (is_localhost(client) && pool->range.bits <= LOOPBACK_BITS &&
        cidr_contains(&pool->range, &localhost))
        holder.home = localhost;
    return holder;
}

struct pool_holder pool_holder_of(const struct pool *pool, const struct ip *client)
{
    return find_home(pool, client, &(uint64_t){ 0 });
}

struct pool_mapping *pool_take(struct pool_table *mappings, const struct pool *pool,
                               const struct ip *client, enum pool_news *news)
{
    uint64_t index;
    struct pool_holder holder = find_home(pool, client, &index);
    struct pool_mapping *mapping;

    *news = POOL_USUAL;
    pthread_mutex_lock(&mappings->lock);
    mapping = find_mapping(mappings, pool, &holder, index, news);
    if (mapping)
        mapping->sessions++;
    pthread_mutex_unlock(&mappings->lock);
    return mapping;
}

struct pool_mapping *pool_take_another(struct pool_table *mappings, const struct pool *pool,
                                       const struct pool_mapping *present)
{
    struct pool_holder holder = { .source_prefix = present->holder.source_prefix };
    uint64_t index = hash_of(pool, &present->source);
    struct pool_mapping *mapping = NULL;

    pthread_mutex_lock(&mappings->lock);
    for (uint64_t tried = 0; !mapping && tried < MIN(pool_size(pool), PROBES_MAX); tried++) {
        holder.home = next_address(pool, &index);
        if (!table_find(&mappings->by_source, &holder.home))
            mapping = add_mapping(mappings, &holder.home, &holder);
    }
    if (mapping)
        mapping->sessions++;
    pthread_mutex_unlock(&mappings->lock);
    return mapping;
}

struct pool_mapping *pool_claim(struct pool_table *mappings, const struct ip *source,
                                const struct pool_holder *holder)
{
    struct pool_mapping *mapping;

    pthread_mutex_lock(&mappings->lock);
    mapping = table_find(&mappings->by_source, source);
    if (mapping || (mapping = add_mapping(mappings, source, holder)))
        mapping->sessions++;
    pthread_mutex_unlock(&mappings->lock);
    return mapping;
}

void pool_return(struct pool_table *mappings, struct pool_mapping *mapping)
{
    if (!mapping)
        return;
    pthread_mutex_lock(&mappings->lock);
    if (--mapping->sessions == 0) {
        table_remove(&mappings->by_source, mapping);
        if (!ip_equal(&mapping->source, &mapping->holder.home))
            table_remove(&mappings->moved, mapping);
        free(mapping);
    }
    pthread_mutex_unlock(&mappings->lock);
}
