/* Saving and restoring the talk with a master, so that it sees one entry throughout. */
#pragma once

#include "base/saved.h"
#include "games/ddnet/listing/register.h"

void listing_status_keep(struct listing_status *status, struct saved *saved, uint32_t number);
/* The result of a post under way is lost, so restoring makes that post due again. */
void ddnet_register_keep(struct ddnet_register *reg, struct saved *saved);
