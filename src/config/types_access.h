/* The kinds of value in struct access_policy. They note what is given, and read no file. */
#pragma once

#include "options/option.h"

extern const struct option_type type_inline_list, type_file_list, type_deny_reason;
