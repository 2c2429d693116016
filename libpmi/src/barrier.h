/* A barrier sends this rank's held puts, and then waits for the other ranks. A rank whose puts were refused still joins,
 * so that the others do not hang, and fails afterwards. */
#pragma once

int barrier_of_all(void);
/* Takes the arguments of PMI_Barrier_group. */
int barrier_of_group(const int *group, int count, const char *tag);
