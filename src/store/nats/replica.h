/*
 * Keeps the ledger and the name table in step with other instances over NATS. It belongs to the
 * control thread, and never waits for the bus but in replica_new() and replica_stop(). Only in a
 * build with NATS.
 */
#pragma once

#include "store/history_keeper.h"
#include "store/journal.h"
#include "store/ledger.h"
#include "store/store.h"

struct replica;

/* Borrows all that it is given. `journal` may be NULL, and so may what replica_save() saved. */
struct replica *replica_new(const struct store_settings *settings, struct ledger *ledger,
                            struct journal *journal, struct names *names,
                            struct history_keeper *keeper, struct saved *saved, struct error *err);
/* As store_hold(), store_is_settled() and store_save(). */
void replica_hold(struct replica *replica, bool held);
bool replica_is_settled(const struct replica *replica);
void replica_save(struct replica *replica, struct saved *saved);
/* Gives the bus about a second to take what is still unsent. */
void replica_stop(struct replica *replica);
/* After replica_stop(). */
void replica_free(struct replica *replica);

/* Readable when replica_poll() has work, which it also has once a second. */
int replica_fd(const struct replica *replica);
void replica_poll(struct replica *replica);
void replica_read_state(struct replica *replica, struct store_state *out);

/* The ledger's record for this sanction has changed here. */
void replica_publish(struct replica *replica, const struct sanction *sanction);
/* This record was made here. */
void replica_publish_history(struct replica *replica, struct history_record *record);
bool replica_share(struct replica *replica, const struct command *command);
/* Safe from any thread. */
bool replica_notify(struct replica *replica, const struct notice *notice);
void replica_record_input(struct replica *replica, const struct player_input *input);
