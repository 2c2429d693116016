#include "session.h"

static struct session current;

const struct session *const session = &current;

struct session *session_reset(void)
{
    current = (struct session){0};
    return &current;
}
