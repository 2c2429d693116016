/* The phase says where the library is between init and finalize. This file also counts the threads that are inside the
 * library, so that finalize can wait for them. */
#pragma once

#include <stdbool.h>

#include "codes.h"

enum phase { CLOSED, OPENING, OPEN, CLOSING, ABORTED };

enum phase phase_now(void);
/* Changes the phase, and wakes the threads that wait. */
void phase_set(enum phase next);
/* Waits until no other thread is in init or finalize, and returns the phase. */
enum phase phase_await_steady(void);
/* Waits until each thread that has passed phase_enter has left. The phase must be CLOSING. */
void phase_await_empty(void);

/* Takes the lock and returns true if the phase is OPEN. In that case phase_leave must follow. */
bool phase_enter(void);
/* Releases the lock, and returns its argument. */
int phase_leave(int status);

/* Evaluates an expression with the lock held, or gives PMI_ERR_INIT if the library is not open. */
#define WHILE_OPEN(expression) (phase_enter() ? phase_leave(expression) : PMI_ERR_INIT)
