/* --report: writes at exit what each route's link was asked to do and what it did. */
#pragma once

#include "control/service.h"

extern const struct service report_service;
