/* Telling systemd how the service is doing. */
#pragma once

/* Such as "READY=1". Does nothing unless $NOTIFY_SOCKET is set. */
void systemd_notify(const char *state);
