#include "store/store.h"

#include "base/clock.h"

#include <stdlib.h>

struct store {
    struct store_hooks hooks;
    struct sanctions *sanctions;
    struct names *names;
};

struct store *store_new(const struct store_settings *settings, const struct store_hooks *hooks,
                        struct error *err)
{
    struct store *store;

    if (settings->nats_url || (settings->state_dir && !settings->state_dir_lazy)) {
        error_set(err, "this build keeps sanctions in memory only");
        return NULL;
    }
    store = calloc(1, sizeof *store);
    if (store && (store->sanctions = sanctions_new()) && (store->names = names_new())) {
        store->hooks = *hooks;
        return store;
    }
    store_free(store);
    error_no_memory(err);
    return NULL;
}

void store_free(struct store *store)
{
    if (!store)
        return;
    sanctions_free(store->sanctions);
    names_free(store->names);
    free(store);
}

struct sanctions *store_sanctions(struct store *store)
{
    return store->sanctions;
}

struct names *store_names(struct store *store)
{
    return store->names;
}

void store_read_state(struct store *store, struct store_state *out)
{
    *out = (struct store_state){ .names = names_count(store->names) };
}

int store_fd(const struct store *store)
{
    (void)store;
    return -1;
}

void store_poll(struct store *store)
{
    struct sanction over;

    while (sanctions_take_expired(store->sanctions, clock_unix_ms(), &over))
        store->hooks.sanction(store->hooks.arg, &over, SANCTION_EXPIRED);
}

bool store_add(struct store *store, struct sanction *sanction, struct error *err)
{
    if (!sanctions_reserve(store->sanctions, sanction, err))
        return false;
    sanctions_put(store->sanctions, sanction);
    store->hooks.sanction(store->hooks.arg, sanction, SANCTION_MADE);
    return true;
}

bool store_lift(struct store *store, uint64_t sanction_id, struct error *err)
{
    const struct sanction *found = sanctions_by_id(store->sanctions, sanction_id);
    struct sanction lifted;

    if (!found)
        return error_set(err, "there is no such ban or mute");
    lifted = *found;
    sanctions_remove(store->sanctions, found);
    store->hooks.sanction(store->hooks.arg, &lifted, SANCTION_LIFTED);
    return true;
}

bool store_share(struct store *store, const struct command *command)
{
    (void)store, (void)command;
    return false;
}

void store_record_input(struct store *store, const struct player_input *input)
{
    (void)store, (void)input;
}

bool store_records_inputs(const struct store *store)
{
    (void)store;
    return false;
}

bool store_open_ban_file(struct store *store, const char *route, const char *file_name,
                         struct error *err)
{
    (void)store, (void)route, (void)file_name, (void)err;
    return true;
}

bool store_drop_ban_file(struct store *store, const char *route, struct error *err)
{
    (void)store, (void)route, (void)err;
    return true;
}
