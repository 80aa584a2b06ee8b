/* --record: the clients' side of a route's traffic, as a pcap file. */
#pragma once

#include "control/service.h"

extern const struct service record_service;
