/* The greeting finds the server by the environment, connects to it, and learns from it who this process is. */
#pragma once

#include "session.h"

/* Fills in the session, which the caller has just reset. The connection may be open even after a failure. */
int greet(struct session *learned, bool pmi2);
