/* The commands `cluster init` and `cluster recover`, on a stopped broker's directory. Each returns its exit
 * status. */
#pragma once

int found_first(char *const *arguments);
int found_again(char *const *arguments);
