/* Hands each call to its part of the server, and adds the attributes to the reply. */
#include "server.h"

#include "v4/compound.h"

void server_start(void)
{
    locks_start();
    files_start();
    history_start();
    directories_start();
    if (speaks_v4)
        sessions_start();
}

static void report_before(struct change_info *report, const struct object *object, bool changes)
{
    report->has_before = changes && !server_is_capricious();
    report->change_before = object->attr.change;
}

static void report_after(struct change_info *report, const struct object *object, bool always)
{
    report->has_after = always || !server_is_capricious();
    report->after = object->attr;
}

int server_execute(struct server_call *sent, void *data)
{
    enum proc proc = sent->proc;
    if (proc == PROC_NULL)
        return 0;
    struct call *call = &sent->call;
    struct object *object = object_by_handle(&sent->handle);
    struct object *to_dir = object_by_handle(&sent->to_dir);
    if (!object || (sent->to_dir.length && !to_dir))
        return ESTALE;
    if (proc >= PROC_LOCK)
        return locks_execute(sent, object);

    bool changes_names = proc >= PROC_CREATE && proc <= PROC_RENAME;
    report_before(&call->object, object,
                  changes_names || proc == PROC_WRITE || proc == PROC_SETATTR);
    if (to_dir)
        report_before(&call->other, to_dir, true);
    bool on_names = proc == PROC_LOOKUP || (proc >= PROC_CREATE && proc <= PROC_READDIRPLUS);
    int outcome =
        on_names ? directories_execute(sent, object, data) : files_execute(sent, object, data);
    report_after(&call->object, object, proc == PROC_GETATTR);
    if (to_dir)
        report_after(&call->other, to_dir, false);
    else if (!outcome && (proc == PROC_LOOKUP || proc == PROC_CREATE || proc == PROC_MKDIR))
        report_after(&call->other, object_by_handle(&call->found), false);
    return outcome;
}

void server_crash(void)
{
    bool was_in_grace = server_in_grace();
    files_crash();
    locks_crash();
    if (speaks_v4)
        sessions_crash(was_in_grace);
}
