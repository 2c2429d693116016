#include "lock.h"

#include <pthread.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;

/* This is the cancel state that the mutex's holder had when it entered the library. A thread takes it along on its stack
 * whenever it lets go of the mutex. */
static int holders_cancel_state;

int lock_release(void)
{
    int cancel_state = holders_cancel_state;
    pthread_mutex_unlock(&mutex);
    return cancel_state;
}

void lock_retake(int cancel_state)
{
    pthread_mutex_lock(&mutex);
    holders_cancel_state = cancel_state;
}

void lock_enter(void)
{
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    lock_retake(cancel_state);
}

void lock_leave(void)
{
    int disabled;
    pthread_setcancelstate(lock_release(), &disabled);
}

void lock_wait(void)
{
    int cancel_state = holders_cancel_state;
    pthread_cond_wait(&changed, &mutex);
    holders_cancel_state = cancel_state;
}

bool lock_wait_until(const struct timespec *deadline)
{
    int cancel_state = holders_cancel_state;
    bool in_time = pthread_cond_timedwait(&changed, &mutex, deadline) == 0;
    holders_cancel_state = cancel_state;
    return in_time;
}

void lock_announce(void)
{
    pthread_cond_broadcast(&changed);
}

void turn_take(bool *taken)
{
    while (*taken)
        lock_wait();
    *taken = true;
}

void turn_end(bool *taken)
{
    *taken = false;
    lock_announce();
}
