/* The first administrator, guest's reach, and the way back in for one who has lost the password. */
#pragma once

#include "cli/settings.h"

/* Whether admin_install would succeed. */
bool admin_check(const struct settings *settings, struct error *error);

/* Puts admin-user, if there is one, in the place of guest. */
bool admin_install(struct broker *broker, const struct settings *settings, struct error *error);

/* Says so if other machines can connect but cannot log in, or can log in as guest. */
void admin_warn(const struct broker *broker, const struct settings *settings);

/* The command reset-password. Returns its exit status. */
int admin_reset_password(char *const *arguments);
