/* A server's info as the JSON object that a master hands to browsers. */
#pragma once

#include "games/ddnet/listing/info.h"

/* Mends what would make a browser hide the entry. */
void ddnet_entry_write(struct writer *w, const struct ddnet_info *info);
