#include "model/tap.h"

bool tap_covers(const struct tap *tap, uint64_t route_id, uint64_t session_id)
{
    return (!tap->route_id || tap->route_id == route_id) &&
           (!tap->session_id || tap->session_id == session_id);
}
