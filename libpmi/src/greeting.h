/* Finds the server, and learns from it who this process is. */
#pragma once

#include <stdbool.h>

/* Fills in the session. */
int greet(bool pmi2);
