/* --offload: keeps the kernel's share of the sessions in step with the relay. */
#pragma once

#include "control/service.h"

extern const struct service offload_service;
