/* --report-html: watches every datagram's fate, and writes the page at exit. */
#pragma once

#include "control/service.h"

extern const struct service picture_service;
