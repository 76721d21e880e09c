#include "ctl/measure/task.h"

#include "ctl/measure/small_files.h"
#include "ctl/measure/user_command.h"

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

bool task_open(struct task *task, enum workload workload, const struct workload_choice *choice,
               struct error *error)
{
    (void)choice;
    (void)error;
    if (workload == WORKLOAD_SMALLFILES)
        *task = (struct task){.prepare = prepare_small_files, .run = run_small_files};
    else
        *task = (struct task){.run = run_command};
    return true;
}

void task_close(struct task *task)
{
    if (task->close)
        task->close(task->context);
    *task = (struct task){0};
}
