/* What `midlane et` runs beside its routes: the ban files, the registrations and the control API.
 */
#pragma once

#include "control/service.h"

/* Its argument is the token, which must outlive the run; NULL without --control. */
extern const struct service et_service;
