/* Delivers the history's stream, whole and then as it grows, and writes to it what is queued. */
#pragma once

#include "store/nats/side_thread.h"

void history_stream_serve(struct side_thread *side);
