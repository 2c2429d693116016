/* This rank's puts to its group's space, kept until a barrier has covered them.
 *
 * Under Muster they are the batch that has yet to be sent, and they shadow the snapshot. Other servers get each at once,
 * but may hide it even from its writer until the next barrier. */
#pragma once

#include "text.h"

int puts_add(const char *key, const char *value);
struct text puts_get(const char *key);
/* Sends the batch, and fails if the server refuses any of it. */
int puts_flush(void);

/* A mark stands for the puts that the server has by now. Other threads may add more while a barrier is open. */
uint64_t puts_mark(void);
void puts_forget_up_to(uint64_t mark);
void puts_reset(void);

/* Puts a pair in any space, and awaits the reply. */
int put_now(const char *space, const char *key, const char *value);
