/* The control messages of 0.7 that carry their sender's token: TOKEN, CONNECT and ACCEPT. */
#pragma once

#include "base/reader.h"
#include "base/writer.h"
#include "model/traffic.h"

enum { DDNET_SIXUP_TOKEN = 5, DDNET_SIXUP_REQUEST_BYTES = 520 };

/* A client's is padded. */
void ddnet_sixup_control_write(struct writer *w, enum direction direction, uint8_t type,
                               uint32_t receiver, uint32_t sender);
/* False unless it is such a message, of this type. */
bool ddnet_sixup_control_read(struct reader data, enum direction direction, uint8_t type,
                              uint32_t *receiver, uint32_t *sender);
