/* A call is a request and its reply, in either protocol. The caller begins one on its stack, adds fields to the request,
 * makes the call and frees it. The lock is released while the call waits. */
#pragma once

#include "connection.h"

/* Begins a request in the session's protocol. The caller adds fields to call->request. */
void call_begin(struct call *call, const char *pmi1_cmd, const char *pmi1_reply, const char *pmi2_cmd);
/* Begins a request in a given framing, whatever the session's protocol. */
void call_begin_as(struct call *call, enum framing framing, const char *cmd, const char *expected);
/* Ends the message so far, and begins another that has a reply of its own. */
void call_begin_another(struct call *call, const char *pmi1_cmd, const char *pmi2_cmd);

/* Ends and sends the request, and awaits the replies. It fails only if they do not come. call_free must follow. */
int call_exchange(struct call *call);
/* Does what call_exchange does, but counts a refusal as a failure too. */
int call_make(struct call *call);
void call_free(struct call *call);

/* These make the call and free it, for a caller that wants at most one field of the reply. */
int call_finish(struct call *call);
int call_finish_with_int(struct call *call, const char *key, int *number);
int call_finish_with_text(struct call *call, const char *key, struct text *text);
