/* The admin API's bearer token, as the server and `midlane ctl` both read it. */
#pragma once

#include "base/error.h"

#define ADMIN_TOKEN_VARIABLE "MIDLANE_ADMIN_TOKEN"

enum { ADMIN_TOKEN_MAX = 1024 };

struct admin_token {
    char text[ADMIN_TOKEN_MAX + 1];
};

/* Without the white space around it; empty if the variable is unset. The error never quotes it. */
bool admin_token_read(struct admin_token *token, struct error *err);
void admin_token_make(struct admin_token *token);
