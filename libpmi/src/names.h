/* The name service maps a service's name to its port, for all groups of the job. Each function checks its arguments. */
#pragma once

int name_publish(const char *service, const char *port);
int name_unpublish(const char *service);
int name_lookup(const char *service, char *port, int size);
void names_reset(void);
