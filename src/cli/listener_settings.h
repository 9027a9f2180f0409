/* The kinds of setting that only listeners have. */
#pragma once

#include "cli/setting.h"

extern const struct setting_kind setting_port;      /* a uint32_t, which is PORT_OFF for "off" */
extern const struct setting_kind setting_listeners; /* a bool for each port */
extern const struct setting_kind setting_domain;    /* text */
extern const struct setting_kind setting_origins;   /* text, in which spaces separate them */
