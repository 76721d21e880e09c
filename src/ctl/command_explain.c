#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/log.h"
#include "ctl/command.h"
#include "ctl/explain/decisions.h"
#include "ctl/explain/words.h"
#include "ctl/render/render.h"
#include "ctl/report/common_views.h"
#include "ctl/report/json.h"
#include "ctl/util/child.h"

/* As in a shell. */
enum { EXIT_CANNOT_RUN = 126, EXIT_NOT_FOUND = 127, EXIT_SIGNAL = 128 };

struct explanation {
    bool json;
    char **command; /* Null for none. */
    int status;     /* The command's, as waitpid gives it. */
    struct mount mount;
    struct setting_list settings;
    struct snapshot before;
    struct snapshot after;
};

/* As under time(1), Ctrl-C ends only the command, and what it did so far is reported. */
static int run_command(struct explanation *explanation, struct error *error)
{
    sigset_t keyboard;
    sigset_t old;
    sigemptyset(&keyboard);
    sigaddset(&keyboard, SIGINT);
    sigaddset(&keyboard, SIGQUIT);
    sigprocmask(SIG_BLOCK, &keyboard, &old);
    pid_t pid;
    int cause = child_start(explanation->command, explanation->command[0],
                            explanation->json ? CHILD_OUTPUT_ON_STDERR : CHILD_PLAIN, &pid, error);
    if (!cause)
        waitpid(pid, &explanation->status, 0);
    while (sigtimedwait(&keyboard, NULL, &(struct timespec){0}) > 0)
        continue;
    sigprocmask(SIG_SETMASK, &old, NULL);
    return cause;
}

static int shell_status(int status)
{
    return WIFSIGNALED(status) ? EXIT_SIGNAL + WTERMSIG(status) : WEXITSTATUS(status);
}

static bool was_reset(const struct explanation *explanation)
{
    return explanation->command && snapshot_was_reset(&explanation->before, &explanation->after);
}

static json_t *seconds_to_json(const struct verdict *verdict)
{
    static const char *const names[CAUSES] = {
        [CAUSE_ROUND_TRIPS] = "round_trips", [CAUSE_TRANSFER] = "transfer",
        [CAUSE_SYNC] = "synchronous_writes", [CAUSE_SERVER] = "server",
        [CAUSE_STALLS] = "stalls",           [CAUSE_LOSS] = "loss",
        [CAUSE_APPLICATION] = "application", [CAUSE_LOCAL] = "local",
    };
    json_t *object = json_object();
    for (size_t cause = 0; cause < CAUSES; cause++)
        json_object_set_new(object, names[cause], json_real(verdict->seconds[cause]));
    return object;
}

static json_t *procedures_to_json(const struct verdict *verdict)
{
    json_t *object = json_object();
    for (enum proc proc = PROC_NULL; proc <= PROC_LAST; proc++) {
        double seconds = 0;
        for (size_t cause = 0; cause < CAUSES; cause++)
            seconds += verdict->by_proc[cause][proc];
        if (verdict->calls[proc])
            json_object_set_new(object, proc_name(proc),
                                json_pack("{sI sf}", "calls", (json_int_t)verdict->calls[proc],
                                          "seconds", seconds));
    }
    return object;
}

static json_t *slots_to_json(const struct verdict *verdict)
{
    const struct snapshot *window = &verdict->window;
    return json_pack("{sI sf sb}", "count", (json_int_t)snapshot_get(window, "server.slots"),
                     "waited_seconds", (double)snapshot_get(window, "server.slot_wait_us") / 1e6,
                     "limiting", verdict_lacks_slots(verdict));
}

static void print_as_json(const struct explanation *explanation, const struct verdict *verdict,
                          const char *account, const char *advice)
{
    json_t *status = explanation->command ? json_integer(shell_status(explanation->status)) : NULL;
    print_json(json_pack("{si ss ss ss ss sf sf so so sf sf so? sb sb so so so}", "format_version",
                         REPORT_FORMAT_VERSION, "kind", "explain", "limit", verdict_limit(verdict),
                         "account", account, "advice", advice, "elapsed_seconds", verdict->span,
                         "unused_seconds", verdict->unused, "seconds", seconds_to_json(verdict),
                         "procedures", procedures_to_json(verdict), "round_trip_seconds",
                         verdict->round_trip, "depth", verdict->depth, "exit_status", status,
                         "reset", was_reset(explanation), "model_on",
                         snapshot_get(&verdict->window, "model.on") != 0, "slots",
                         slots_to_json(verdict), "mount",
                         mount_to_json(&explanation->mount, &explanation->settings), "decisions",
                         decisions_read(&explanation->mount, &explanation->settings)),
               2, stdout);
}

static void print_as_text(const struct explanation *explanation, const struct verdict *verdict,
                          const char *account, const char *advice)
{
    struct document document;
    document_init(&document);
    document_add(&document, BLOCK_HEADING, "Limit: %s", verdict_limit(verdict));
    document_add(&document, BLOCK_PARAGRAPH, "%s", account);
    document_add(&document, BLOCK_PARAGRAPH, "%s", advice);
    json_t *decisions = decisions_read(&explanation->mount, &explanation->settings);
    decisions_view(decisions, &document);
    json_decref(decisions);
    if (was_reset(explanation))
        document_add(&document, BLOCK_WARNING,
                     "The statistics were reset meanwhile, so this covers only the time since.");
    if (snapshot_get(&verdict->window, "model.on"))
        view_model_warning(&document, settings_get(&explanation->settings, "profile"));
    print_document(&document);
    document_free(&document);
}

static void print_verdict(const struct explanation *explanation)
{
    struct verdict verdict =
        verdict_of(explanation->command ? &explanation->before : NULL, &explanation->after);
    char *account = verdict_account(&verdict);
    char *advice = verdict_advice(&verdict, &explanation->settings);
    (explanation->json ? print_as_json : print_as_text)(explanation, &verdict, account, advice);
    free(advice);
    free(account);
    verdict_free(&verdict);
}

static int explain(struct explanation *explanation)
{
    struct error error;
    const struct mount *mount = &explanation->mount;
    if (explanation->command) {
        const char *program = explanation->command[0];
        if (!mount_timing(mount, &explanation->before, &error))
            return exit_status(false, &error);
        int cause = run_command(explanation, &error);
        if (cause || !child_succeeded(program, explanation->status, &error))
            log_error("%s", error.text);
        if (cause)
            return cause == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
    }
    if (!mount_timing(mount, &explanation->after, &error) ||
        !mount_settings(mount, &explanation->settings, &error))
        return exit_status(false, &error);
    print_verdict(explanation);
    return shell_status(explanation->status);
}

int command_explain(int argc, char **argv)
{
    static const struct option flags[] = {{"json", no_argument, NULL, 'j'}, {0}};
    struct explanation explanation = {0};
    int own = 1;
    while (own < argc && strcmp(argv[own], "--") != 0)
        own++;
    if (own < argc)
        explanation.command = argv + own + 1;
    while (next_option(own, argv, flags) != -1)
        explanation.json = true;
    if (own - optind != 1)
        return usage_error("name one path, and put any command after '--'");
    if (explanation.command && !explanation.command[0])
        return usage_error("no command follows '--'");

    struct error error;
    if (!mount_open(&explanation.mount, argv[optind], &error))
        return exit_status(false, &error);
    int status = explain(&explanation);
    snapshot_free(&explanation.before);
    snapshot_free(&explanation.after);
    mount_close(&explanation.mount);
    /* So that a calling shell stops too. */
    if (WIFSIGNALED(explanation.status) && WTERMSIG(explanation.status) == SIGINT) {
        fflush(stdout);
        raise(SIGINT);
    }
    return status;
}
