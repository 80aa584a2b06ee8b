/* The store's state, shared by the files that make up store.h. */
#pragma once

#include "store/nats/replica.h"

struct store {
    struct store_hooks hooks; /* Unset while it loads. */
    struct sanctions *sanctions;
    struct names *names;
    struct ledger ledger;
    struct list ban_files;
    struct folder *folder;
    struct journal *journal;
    struct history_keeper keeper;
    struct replica *replica;
    bool records_inputs;
};
