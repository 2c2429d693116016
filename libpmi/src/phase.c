#include "phase.h"

#include "lock.h"

static enum phase phase;
static int threads_inside;

enum phase phase_now(void)
{
    return phase;
}

void phase_set(enum phase next)
{
    phase = next;
    lock_announce();
}

enum phase phase_await_steady(void)
{
    while (phase == OPENING || phase == CLOSING)
        lock_wait();
    return phase;
}

void phase_await_empty(void)
{
    while (threads_inside > 0)
        lock_wait();
}

bool phase_enter(void)
{
    lock_enter();
    if (phase != OPEN) {
        lock_leave();
        return false;
    }
    threads_inside++;
    return true;
}

int phase_leave(int status)
{
    threads_inside--;
    if (threads_inside == 0 && phase == CLOSING)
        lock_announce();
    lock_leave();
    return status;
}
