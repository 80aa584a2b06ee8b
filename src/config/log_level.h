/* Log levels as flags and the environment spell them. */
#pragma once

#include "base/error.h"
#include "base/log.h"

bool log_level_parse(const char *text, enum log_level *level, struct error *err);
const char *log_level_name(enum log_level level);

/*
 * From MIDLANE_LOG, or else RUST_LOG; *level stays if neither has a word for this program. Only a
 * bad MIDLANE_LOG fails, as RUST_LOG may be meant for another.
 */
bool log_level_from_environment(enum log_level *level, struct error *err);
