/* Records players' inputs in their stream. */
#pragma once

#include "store/nats/side_thread.h"

void recorder_serve(struct side_thread *side);
