/* Carries datagrams, and the errors that they cause, between the wire and the mirrors. */
#pragma once

#include "transports/namespace/mirrors.h"

extern const struct way_back forward_way_back;

/* Takes up to `most` datagrams that the program has sent. */
void forward_read_wire(struct mirrors *mirrors, unsigned most);
