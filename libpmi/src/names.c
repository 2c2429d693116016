#include "names.h"

#include "call.h"
#include "codes.h"
#include "dialect.h"
#include "session.h"
#include "table.h"

/* Only a process that runs alone keeps its ports here, by service. An empty port means that the service is unpublished. */
static struct table ports;

static struct entry *find_published(const char *service)
{
    struct entry *entry = table_find(&ports, service);
    return entry && *entry->value ? entry : NULL;
}

static void write_service(struct call *call, const char *service)
{
    request_text(&call->request, session->pmi2 ? "name" : "service", service);
    if (session->pmi2)
        request_int(&call->request, "infokeycount", 0);
}

int name_publish(const char *service, const char *port)
{
    if (check_service(service) || check_port(port))
        return PMI_ERR_INVALID_ARG;
    if (session->server == ALONE) {
        if (find_published(service))
            return PMI_FAIL;
        return table_set(&ports, service, port) ? PMI_SUCCESS : PMI_ERR_NOMEM;
    }
    struct call call;
    call_begin(&call, "publish_name", "publish_result", "name-publish");
    write_service(&call, service);
    request_text(&call.request, "port", port);
    return call_finish(&call);
}

int name_unpublish(const char *service)
{
    if (check_service(service))
        return PMI_ERR_INVALID_ARG;
    if (session->server == ALONE) {
        struct entry *entry = find_published(service);
        if (entry)
            *entry->value = '\0';
        return entry ? PMI_SUCCESS : PMI_FAIL;
    }
    struct call call;
    call_begin(&call, "unpublish_name", "unpublish_result", "name-unpublish");
    write_service(&call, service);
    return call_finish(&call);
}

int name_lookup(const char *service, char *port, int size)
{
    if (check_service(service) || !port)
        return PMI_ERR_INVALID_ARG;
    if (session->server == ALONE) {
        const struct entry *entry = find_published(service);
        return entry ? text_copy(text_borrow(entry->value), port, size) : PMI_FAIL;
    }
    struct call call;
    call_begin(&call, "lookup_name", "lookup_result", "name-lookup");
    write_service(&call, service);
    int status = call_make(&call);
    if (!status) {
        const char *found = reply_field(&call.reply, "port");
        if (!found)
            found = reply_field(&call.reply, "value"); /* That is Slurm's name for the field. */
        status = found ? text_copy(text_borrow(found), port, size) : PMI_FAIL;
    }
    call_free(&call);
    return status;
}

void names_reset(void)
{
    table_clear(&ports);
}
