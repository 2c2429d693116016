/* Which ranks are on this process's node. */
#pragma once

int clique_size(int *size);
int clique_ranks(int ranks[], int length);
void clique_reset(void);
