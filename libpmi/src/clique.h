/* The clique is the ranks on this process's node. The first use finds it, from the server's node map or else by an
 * exchange of host names, which is a collective. Each function checks its arguments. */
#pragma once

int clique_size(int *size);
int clique_ranks(int ranks[], int length);
void clique_reset(void);
