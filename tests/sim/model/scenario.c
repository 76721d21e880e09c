/* Starts the mounts and their processes, harasses them, and ends it all. */
#include "../server/network.h"
#include "model.h"

/* Longer than any outage, and than the pause before any resend. */
#define CALM (120 * SECOND)

enum { PROCESSES = 4, JOBS = 7 };

struct sim_mount mounts[CLIENTS];
uint64_t page_size;
uint64_t extent;
bool server_has_crashed;
bool halted;
bool keeps_cto;

typedef void job(struct process *process);

static job *const jobs[] = {
    use_document_in_turn,
    use_document_under_lock,
    watch_document,
    take_lock_file,
    replace_by_rename,
    open_replaced,
    use_unlinked,
    make_tree,
    look_at_name,
    list_names,
    write_to_full_disk,
    unpack_file,
    walk_tree,
    stat_tree,
};

static job *const jobs_without_cto[] = {walk_tree,      walk_tree,    stat_tree,
                                        take_lock_file, look_at_name, unpack_file};

static struct process processes[CLIENTS * PROCESSES];
static job *mix[2 * ARRAY_LENGTH(jobs)]; /* This seed's. */
static unsigned working;
static struct condition work_ended;
static struct timer harassment;
static nanos harassment_pause;
static bool kills;
static bool shortages;

bool succeeded(int result, const char *call, const char *path)
{
    if (result < 0 && !halted && !(result == -EINTR && current->killed_at))
        fail_seed("thread %d: %s of %s: %s", current->id, call, path, strerror(-result));
    return result >= 0;
}

void think(void)
{
    if (one_in(3))
        thread_sleep((nanos)draw_scaled(2000) * MILLISECOND);
}

/* A few kinds of job get most turns, so that they meet each other. */
static void draw_mix(void)
{
    size_t first = draw(ARRAY_LENGTH(jobs));
    size_t kinds = 2 + draw(3);
    for (size_t i = 0; i < ARRAY_LENGTH(mix); i++)
        mix[i] =
            jobs[(i % 3 ? first + draw(kinds) : draw(ARRAY_LENGTH(jobs))) % ARRAY_LENGTH(jobs)];
    for (size_t i = 0; !keeps_cto && i < ARRAY_LENGTH(mix); i++)
        mix[i] = jobs_without_cto[draw(ARRAY_LENGTH(jobs_without_cto))];
}

static void work(void *argument)
{
    static char buffers[ARRAY_LENGTH(processes)][FILE_BYTES_MAX];
    struct process *process = argument;
    process->buffer = buffers[process - processes];
    for (int i = 0; i < JOBS && !halted; i++) {
        thread_renew();
        process->mortal = true;
        mix[draw(ARRAY_LENGTH(mix))](process);
        process->mortal = false;
        think();
    }
    working--;
    condition_signal(&work_ended);
}

static void harass(struct timer *timer)
{
    struct process *process = &processes[draw(ARRAY_LENGTH(processes))];
    uint64_t choice = draw(40);
    if (choice < 10 && process->mortal)
        thread_signal(process->thread, kills && choice < 7);
    else if (choice == 10)
        mount_retune(process->mount);
    else if (choice == 11)
        fs_drop_data(process->mount->fs);
    else if (choice == 12 && one_in(4))
        fs_drop_metadata(process->mount->fs);
    else if (choice < 17 && shortages)
        mount_run_short(process->mount);
    else
        fake_kernel_shrink(process->kernel);
    arm_after(timer, 1 + (nanos)draw((uint64_t)harassment_pause));
}

static void await_lock(void *argument)
{
    struct file *file;
    succeeded(sys_open(argument, "last", O_RDWR, &file), "open", "last");
    int result = sys_flock(file, FS_SHARED, true);
    if (result != -ENOTCONN)
        fail_seed("a wait for a lock ends with %d as the mount stops", result);
    sys_close(file);
}

/* The mount must deliver and tidy up what its processes leave: data, a lock and a silly name. */
static void stop_in_use(struct process *process, const struct object *last)
{
    struct fake_kernel *kernel = process->kernel;
    char *data = process->buffer;
    uint64_t length = 1 + draw_scaled(extent - 1);
    struct file *locked;
    struct file *unlinked;
    succeeded(sys_open(kernel, "last", O_RDWR, &locked), "open", "last");
    succeeded(sys_flock(locked, FS_EXCLUSIVE, false), "flock", "last");
    thread_start(await_lock, kernel);
    succeeded(sys_open(kernel, "gone", O_RDWR | O_CREAT, &unlinked), "open", "gone");
    succeeded(sys_remove(kernel, "gone", S_IFREG), "unlink", "gone");
    thread_sleep(SECOND);
    fill(data, length, draw(UINT64_MAX));
    succeeded(sys_write(unlinked, 0, data, length), "write", "gone");
    succeeded(sys_write(locked, 0, data, length), "write", "last");
    data[0] ^= locked->paged;
    if (locked->paged)
        succeeded(sys_store(locked, 0, data, 1), "store", "last");
    mount_stop(process->mount, false);
    if (memcmp(last->disk.bytes, data, length) != 0)
        fail_seed("mount %u has finished without delivering its data", process->mount->index);
    sys_close(locked);
    sys_close(unlinked);
}

static void check_nothing_left(void)
{
    const char *silly = server_find_prefix(".nfs");
    if (silly)
        fail_seed("%s is left on the server", silly);
    if (server_has_locks())
        fail_seed("a lock is left on the server");
}

static void stop_abruptly(void *mount)
{
    mount_stop(mount, one_in(3));
}

/* All that is checked then is that the mounts finish, and leave nothing here. */
static void halt(void)
{
    thread_sleep((nanos)draw(3 * SECOND));
    halted = true;
    timer_cancel(&timers, &harassment);
    for (size_t i = 0; i < CLIENTS; i++)
        thread_start(stop_abruptly, &mounts[i]);
    thread_sleep(10 * SECOND);
    network_heal();
}

static void conduct(void *last)
{
    if (one_in(8)) {
        halt();
        return;
    }
    while (working)
        condition_wait(&work_ended);
    timer_cancel(&timers, &harassment);
    network_heal();
    network_mend_silences();
    thread_sleep(CALM);
    check_nothing_left();
    if (speaks_v4)
        sessions_check_idle();
    for (size_t i = 0; i < CLIENTS; i++) {
        mount_check_lookups(&mounts[i]);
        stop_in_use(&processes[i], last);
        check_nothing_left();
    }
}

static void note_crash(void)
{
    server_has_crashed = true;
    documents_check_disk();
}

static void start(void)
{
    bool datagrams = !speaks_v4 && one_in(4);
    page_size = one_in(16) ? 16 * KIB : 512;
    extent = 32 * page_size;
    server_has_crashed = halted = false;
    keeps_cto = !one_in(8);
    threads_start();
    server_start();
    struct object *dir = server_make(server_root(), "dir", S_IFDIR);
    documents_start(dir);
    names_start(dir);
    losses_start(dir);
    walks_start();
    thread_start(conduct, server_make(server_root(), "last", S_IFREG));
    struct fault_plan faults = {.lossy = datagrams, .crashed = note_crash};
    faults.spacing = 100 << draw(5);
    faults.crashes = one_in(2) ? 0 : 1 + (uint32_t)draw(3);
    network_start(&faults);
    for (unsigned i = 0; i < CLIENTS; i++)
        mount_start(&mounts[i], i, datagrams);

    draw_mix();
    for (working = 0; working < ARRAY_LENGTH(processes); working++) {
        struct sim_mount *mount = &mounts[working % CLIENTS];
        struct process *process = &processes[working];
        *process =
            (struct process){.mount = mount, .kernel = &mount->kernel, .index = working / CLIENTS};
        process->thread = thread_start(work, process);
    }
    kills = !one_in(4);
    shortages = one_in(4);
    harassment_pause = 50 * MILLISECOND << draw(4);
    harassment.fire = harass;
    arm_after(&harassment, harassment_pause);
}

void run_fs_scenario(void)
{
    uint64_t refused_before = totals->refused_writes;
    start();
    while (thread_next(NULL))
        if (!advance())
            fail_seed("stalled with %u processes at work", working);
    network_stop();
    server_crash();
    documents_check_disk();
    bool may_have_lost = halted || totals->refused_writes > refused_before ||
                         locks_are_in_doubt() || names_lost_data();
    for (size_t i = 0; i < CLIENTS; i++)
        if (!mount_destroy(&mounts[i]) && !may_have_lost)
            fail_seed("mount %zu reports a loss, and there was none", i);
}
