/* This rank's puts to its group's space are kept here until a barrier has covered them.
 *
 * Under Muster they are held back until a flush, and they shadow the snapshot. Other servers get each at once,
 * but may hide it even from its writer until the next barrier. */
#pragma once

#include "text.h"

int puts_add(const char *key, const char *value);
/* Returns the value of a put that no barrier has covered yet. It is borrowed. */
struct text puts_get(const char *key);
/* Sends the held puts, and fails if the server refuses any. */
int puts_flush(void);

/* A mark stands for the puts that the server has by now. Other threads may add more while a barrier is open. */
uint64_t puts_mark(void);
/* Drops the puts of a mark, once a barrier has covered them. */
void puts_forget_up_to(uint64_t mark);
void puts_reset(void);

/* Puts a pair in any space, and awaits the reply. */
int put_now(const char *space, const char *key, const char *value);
