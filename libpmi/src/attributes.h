/* These functions read and write the attributes of the job and of the node. Each checks its arguments.
 * A value ends with a NUL and needs text_free. A missing attribute is a success whose value has no bytes. */
#pragma once

#include "text.h"

int attribute_of_job(const char *name, struct text *value);
/* If wait is set, this waits until a rank of the node puts the attribute, and fails if none can any more. */
int attribute_of_node(const char *name, bool wait, struct text *value);
int attribute_put(const char *name, const char *value);
void attributes_reset(void);
