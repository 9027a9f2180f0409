/* Speaks to systemd, as sd_notify(3) describes, if that has started the broker. */
#pragma once

/* Says that the ports are open. */
void supervisor_tell_ready(void);
