/* Attributes of the job and of the node. Each function checks its arguments. A value ends with a NUL and needs
 * text_free, and a missing attribute is a success with no text. */
#pragma once

#include "text.h"

int attribute_of_job(const char *name, struct text *value);
int attribute_of_node(const char *name, bool wait, struct text *value);
int attribute_put(const char *name, const char *value);
void attributes_reset(void);
