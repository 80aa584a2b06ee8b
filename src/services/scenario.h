/* Plays the scenario of every route that has one, from the moment the route starts. */
#pragma once

#include "control/service.h"

extern const struct service scenario_service;
