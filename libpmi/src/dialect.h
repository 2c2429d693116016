/* These checks pass only text that would reach this server and come back unchanged. The rest is refused before it is sent.
 *
 * Only Muster is known to keep text as it is. In PMI-1, Hydra ends a value at a space, drops backslashes, cuts what is
 * long, and ends the job on an empty value. In PMI-2, neither Hydra nor Slurm can take a semicolon. */
#pragma once

/* Each takes NULL too, and returns a PMI code. */
int check_key(const char *key);
int check_value(const char *value);
int check_space_name(const char *name);
int check_service(const char *service);
int check_port(const char *port);
/* Checks any text of a spawn request. */
int check_spawn_text(const char *text);
