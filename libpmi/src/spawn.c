#include "spawn.h"

#include "call.h"
#include "codes.h"
#include "debug.h"
#include "dialect.h"
#include "session.h"

enum {
    MUSTER_MAX_BYTES = (4 << 20) - 64,
    FOREIGN_MAX_BYTES = 60 << 10, /* Hydra's buffer has 64 KiB. */
    FOREIGN_MAX_FIELDS = 900,     /* Hydra's tables have 1,000 entries. */
};

static int count_arguments(const struct spawn *spawn, int program)
{
    if (spawn->argument_counts)
        return spawn->argument_counts[program];
    int count = 0;
    while (spawn->arguments && spawn->arguments[program] && spawn->arguments[program][count])
        count++;
    return count;
}

static int count_info(const struct spawn *spawn, int program)
{
    return spawn->info_counts ? spawn->info_counts[program] : 0;
}

static bool is_valid_pair(PMI_keyval_t pair)
{
    return !check_key(pair.key) && !check_spawn_text(pair.key) && !check_spawn_text(pair.val);
}

static bool is_valid_program(const struct spawn *spawn, int program)
{
    int arguments = count_arguments(spawn, program), infos = count_info(spawn, program);
    if (check_spawn_text(spawn->programs[program]) || !*spawn->programs[program] || spawn->ranks[program] < 1 ||
        arguments < 0 || (arguments > 0 && !(spawn->arguments && spawn->arguments[program])) ||
        infos < 0 || (infos > 0 && !spawn->info))
        return false;
    for (int i = 0; i < arguments; i++)
        if (check_spawn_text(spawn->arguments[program][i]))
            return false;
    for (int i = 0; i < infos; i++)
        if (!is_valid_pair(spawn->info_at(spawn->info, program, i)))
            return false;
    return true;
}

static bool is_valid(const struct spawn *spawn)
{
    if (spawn->count < 1 || !spawn->programs || !spawn->ranks || spawn->preput_count < 0 ||
        (spawn->preput_count > 0 && !spawn->preput))
        return false;
    for (int i = 0; i < spawn->preput_count; i++) {
        PMI_keyval_t pair = spawn->preput_at(spawn->preput, i);
        if (!is_valid_pair(pair) || check_value(pair.val))
            return false;
    }
    long long fields = 0;
    for (int program = 0; program < spawn->count; program++) {
        if (!is_valid_program(spawn, program))
            return false;
        fields += 9 + (long long)count_arguments(spawn, program) + 2LL * count_info(spawn, program) + 2LL * spawn->preput_count;
    }
    return session->server != FOREIGN || fields <= FOREIGN_MAX_FIELDS;
}

/* The protocols differ in what they call each list: its count, its keys and its values. */
static void write_preput(struct request *request, const struct spawn *spawn, const char *count, const char *key, const char *value)
{
    request_int(request, count, spawn->preput_count);
    for (int i = 0; i < spawn->preput_count; i++) {
        request_item(request, key, i, spawn->preput_at(spawn->preput, i).key);
        request_item(request, value, i, spawn->preput_at(spawn->preput, i).val);
    }
}

static void write_info(struct request *request, const struct spawn *spawn, int program, const char *count, const char *key,
                       const char *value)
{
    request_int(request, count, count_info(spawn, program));
    for (int i = 0; i < count_info(spawn, program); i++) {
        request_item(request, key, i, spawn->info_at(spawn->info, program, i).key);
        request_item(request, value, i, spawn->info_at(spawn->info, program, i).val);
    }
}

static void write_arguments(struct request *request, const struct spawn *spawn, int program, const char *count, const char *prefix,
                            int first)
{
    int arguments = count_arguments(spawn, program);
    request_int(request, count, arguments);
    for (int i = 0; i < arguments; i++)
        request_item(request, prefix, first + i, spawn->arguments[program][i]);
}

/* There is one block for each program, and one reply. Each block repeats the preput pairs, or Intel's Hydra crashes. */
static void begin_in_pmi1(struct call *call, const struct spawn *spawn)
{
    struct request *request = &call->request;
    call_begin_as(call, BLOCK, "spawn", "spawn_result");
    for (int program = 0; program < spawn->count; program++) {
        if (program > 0) {
            request_end(request);
            request_begin(request, BLOCK, "spawn");
        }
        request_int(request, "nprocs", spawn->ranks[program]);
        request_text(request, "execname", spawn->programs[program]);
        request_int(request, "totspawns", spawn->count);
        request_int(request, "spawnssofar", program + 1);
        write_arguments(request, spawn, program, "argcnt", "arg", 1);
        write_preput(request, spawn, "preput_num", "preput_key_", "preput_val_");
        write_info(request, spawn, program, "info_num", "info_key_", "info_val_");
    }
}

static void begin_in_pmi2(struct call *call, const struct spawn *spawn)
{
    struct request *request = &call->request;
    call_begin_as(call, FRAME, "spawn", "spawn");
    request_int(request, "ncmds", spawn->count);
    write_preput(request, spawn, "preputcount", "ppkey", "ppval");
    for (int program = 0; program < spawn->count; program++) {
        request_text(request, "subcmd", spawn->programs[program]);
        request_int(request, "maxprocs", spawn->ranks[program]);
        write_arguments(request, spawn, program, "argc", "argv", 0);
        write_info(request, spawn, program, "infokeycount", "infokey", "infoval");
    }
}

int spawn_group(const struct spawn *spawn)
{
    if (!is_valid(spawn))
        return PMI_ERR_INVALID_ARG;
    if (session->server == ALONE)
        return explain(PMI_FAIL, "a process that runs alone cannot spawn; start it with mpiexec");
    struct call call;
    if (session->pmi2)
        begin_in_pmi2(&call, spawn);
    else
        begin_in_pmi1(&call, spawn);
    size_t limit = session->server == FOREIGN ? FOREIGN_MAX_BYTES : MUSTER_MAX_BYTES;
    int status = call.request.length > limit ? PMI_ERR_INVALID_ARG : call_make(&call);
    if (!status && spawn->job_id) {
        const char *id = reply_field(&call.reply, "jobid");
        status = text_copy(text_borrow(id ? id : ""), spawn->job_id, spawn->job_id_size);
    }
    call_free(&call);
    return status;
}
