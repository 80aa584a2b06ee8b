#include "peers/order.h"

#include "base/clock.h"
#include "base/parse.h"

#include <stdio.h>

enum { AMOUNT_MAX = 10000000, DURATION_MAX_MS = 600000 };

bool peer_order_parse(const char *line, struct peer_order *order, struct error *err)
{
    char amount_text[16], ms_text[16];
    uint64_t ms;

    if (sscanf(line, "%15s %15s %15s", order->name, amount_text, ms_text) != 3)
        return error_set(err, "\"%s\" is not a command and two numbers", line);
    if (!parse_number(amount_text, 1, AMOUNT_MAX, &order->amount, err) ||
        !parse_number(ms_text, 1, DURATION_MAX_MS, &ms, err))
        return false;
    order->duration_ns = ms * NS_PER_MS;
    return true;
}
