/* --inspect: every datagram, decoded, on stdout. */
#pragma once

#include "control/service.h"

extern const struct service inspect_service;
