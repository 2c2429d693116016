#include "dialect.h"

#include <string.h>

#include "codes.h"
#include "session.h"
#include "text.h"

enum {
    MUSTER_KEY_MAX = 1 << 10,
    MUSTER_VALUE_MAX = 64 << 10,
    MUSTER_SPAWN_TEXT_MAX = (128 << 10) - 64, /* a line's limit, less room for its key */
    FOREIGN_SPAWN_TEXT_MAX = 60 << 10,
};

static bool is_foreign(void)
{
    return session->server == FOREIGN;
}

static bool exceeds(const char *text, int limit)
{
    return strnlen(text, (size_t)limit + 1) > (size_t)limit;
}

/* Reports whether the server would alter text. Muster's frames carry anything, and other frames anything but a semicolon.
 * A line carries neither a line feed nor the bytes that its server bars. */
static bool is_mangled(const char *text, const char *barred_by_muster, const char *barred_by_others)
{
    if (session->pmi2)
        return is_foreign() && strchr(text, ';');
    return strchr(text, '\n') || strpbrk(text, is_foreign() ? barred_by_others : barred_by_muster);
}

int check_key(const char *key)
{
    if (!key || !*key)
        return PMI_ERR_INVALID_KEY;
    if (exceeds(key, is_foreign() ? session->key_size - 1 : MUSTER_KEY_MAX))
        return PMI_ERR_INVALID_KEY_LENGTH;
    return is_mangled(key, " ", " =\\") ? PMI_ERR_INVALID_KEY : PMI_SUCCESS;
}

int check_value(const char *value)
{
    if (!value || (!*value && is_foreign()))
        return PMI_ERR_INVALID_VAL;
    if (exceeds(value, is_foreign() ? session->value_size - 1 : MUSTER_VALUE_MAX))
        return PMI_ERR_INVALID_VAL_LENGTH;
    return is_mangled(value, "", " \\") ? PMI_ERR_INVALID_VAL : PMI_SUCCESS;
}

int check_space_name(const char *name)
{
    if (same(name, session->space))
        return PMI_SUCCESS;
    /* In PMI-1, Hydra ends the job on the name of any other space. */
    if (!name || !*name || (is_foreign() && !session->pmi2))
        return PMI_ERR_INVALID_KVS;
    return exceeds(name, SPACE_NAME_SIZE - 1) || is_mangled(name, " ", " ") ? PMI_ERR_INVALID_KVS : PMI_SUCCESS;
}

int check_service(const char *service)
{
    if (check_value(service) || !*service || exceeds(service, MUSTER_KEY_MAX))
        return PMI_ERR_INVALID_ARG;
    /* In a line, " port=" would end the name. */
    return !session->pmi2 && strstr(service, " port=") ? PMI_ERR_INVALID_ARG : PMI_SUCCESS;
}

int check_port(const char *port)
{
    return check_value(port) || !*port ? PMI_ERR_INVALID_ARG : PMI_SUCCESS;
}

int check_spawn_text(const char *text)
{
    if (!text || exceeds(text, is_foreign() ? FOREIGN_SPAWN_TEXT_MAX : MUSTER_SPAWN_TEXT_MAX) || is_mangled(text, "", "\\"))
        return PMI_ERR_INVALID_ARG;
    /* Hydra looks for the words of the request anywhere in it. */
    if (is_foreign() && (!*text || strstr(text, "endcmd") || strstr(text, "totspawns=") || strstr(text, "spawnssofar=")))
        return PMI_ERR_INVALID_ARG;
    return PMI_SUCCESS;
}
