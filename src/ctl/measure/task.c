#include "ctl/measure/task.h"

#include "ctl/measure/small_files.h"
#include "ctl/measure/user_command.h"
#include "ctl/trace/replay.h"
#include "ctl/util/interrupt.h"

static enum run_outcome run_command(void *context, const struct workload_job *job,
                                    struct error *error)
{
    (void)context;
    return user_command_run(job->cell->command, job->cell->command[0], job, error);
}

static bool prepare_small_files(void *context, const struct workload_job *job, struct error *error)
{
    (void)context;
    return small_files_prepare(job, error);
}

static enum run_outcome run_small_files(void *context, const struct workload_job *job,
                                        struct error *error)
{
    (void)context;
    return small_files_run(job, error);
}

static bool prepare_trace(void *replay, const struct workload_job *job, struct error *error)
{
    return trace_replay_prepare(replay, job->folder, error);
}

static enum run_outcome run_trace(void *replay, const struct workload_job *job, struct error *error)
{
    if (trace_replay_run(replay, job->folder, error))
        return RUN_COMPLETE;
    return interrupted() ? RUN_CUT_SHORT : RUN_FAILED;
}

static void close_trace(void *replay)
{
    trace_replay_close(replay);
}

bool task_open(struct task *task, enum workload workload, const struct workload_choice *choice,
               struct error *error)
{
    if (workload == WORKLOAD_TRACE) {
        struct trace_replay *replay = trace_replay_open(choice->trace, error);
        if (!replay)
            return false;
        *task = (struct task){prepare_trace, run_trace, close_trace, replay};
    } else if (workload == WORKLOAD_SMALLFILES) {
        *task = (struct task){.prepare = prepare_small_files, .run = run_small_files};
    } else {
        *task = (struct task){.run = run_command};
    }
    return true;
}

void task_close(struct task *task)
{
    if (task->close)
        task->close(task->context);
    *task = (struct task){0};
}
