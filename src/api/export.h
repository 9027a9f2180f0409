/* Writes definitions out, for all vhosts or for the call's. */
#pragma once

#include "api/call.h"

route_handler export_definitions;
