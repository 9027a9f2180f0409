/* The commands check and rekey. Both return their exit status. */
#pragma once

int check_run(char *const *arguments);
int check_and_rekey(char *const *arguments);
