/*
 * Names that both mounts change at once. Each result is judged by the server's history: a creation
 * by what was true during the call, a lookup by what was true as long ago as a mount may cache.
 */
#include "model.h"

/* The kernel's own entries, and its delay in taking a reply in. */
#define ENTRY_SLACK (1100 * MILLISECOND)
/* How long the filesystem expects the kernel's retry after ESTALE, less that delay. */
#define RETRY_TIME (900 * MILLISECOND)
#define REPLACED "dir/current"

enum { BY_OPEN, BY_MKDIR, BY_LINK, LOCK_FILES };

static const char *const shared_paths[] = {"dir/by_open", "dir/by_mkdir", "dir/by_link", REPLACED};
static const char *const scratch_paths[CLIENTS] = {"dir/scratch0", "dir/scratch1"};
static const char *const lasting_names[] = {"source0", "current", "plain0", "locked3"};

/* When the server made the last change that each mount has reported as done. */
static nanos own_change[CLIENTS][ARRAY_LENGTH(shared_paths)];
static uint64_t first_replaced;

void names_start(struct object *dir)
{
    memset(own_change, 0, sizeof own_change);
    server_make(dir, "source0", S_IFREG);
    server_make(dir, "source1", S_IFREG);
    first_replaced = server_make(dir, "current", S_IFREG)->attr.fileid;
}

bool names_lost_data(void)
{
    return history_removed_by_late_call(scratch_paths[0], ANY_OBJECT) ||
           history_removed_by_late_call(scratch_paths[1], ANY_OBJECT);
}

static bool changed_since(const char *path, nanos since)
{
    return history_change(path, CLIENTS, since) != NULL;
}

static void note_own_change(const struct process *process, size_t which, nanos began)
{
    unsigned client = process->mount->index;
    const struct name_event *event = history_change(shared_paths[which], client, began);
    if (event)
        own_change[client][which] = max_i64(own_change[client][which], event->at);
}

/* What a lookup that begins now says must have been true at some time since then. */
static nanos oldest_allowed(const struct process *process, size_t which)
{
    const struct sim_mount *mount = process->mount;
    bool caches = mount->tuning.values.lookupcache != LOOKUPCACHE_NONE;
    return max_i64(own_change[mount->index][which],
                   timers.fake_now - (caches ? mount->tuning.values.acdirmax : 0) - ENTRY_SLACK);
}

static void expect_history(const char *path, uint64_t fileid, nanos since, const char *call)
{
    if (!history_shows(path, fileid, since))
        fail_seed("thread %d: %s says that %s %s, which has not been so since %.6f s", current->id,
                  call, path,
                  fileid == 0            ? "is missing"
                  : fileid == ANY_OBJECT ? "exists"
                                         : "is a certain file",
                  (double)since / SECOND);
}

/* A call may lose the race for a name twice. */
static bool lost_race(int result, const char *path, nanos began)
{
    return (result == -ESTALE || result == -ENOENT) && changed_since(path, began);
}

static int create_exclusively(const struct process *process, size_t which)
{
    struct fake_kernel *kernel = process->kernel;
    const char *path = shared_paths[which];
    if (which == BY_MKDIR)
        return sys_mkdir(kernel, path);
    if (which == BY_LINK)
        return sys_link(kernel, process->mount->index ? "dir/source1" : "dir/source0", path);
    struct file *file;
    int result = sys_open(kernel, path, O_WRONLY | O_CREAT | O_EXCL, &file);
    if (result == 0)
        succeeded(sys_close(file), "close", path);
    return result;
}

static void remove_lock_file(struct process *process, size_t which)
{
    const char *path = shared_paths[which];
    nanos began = timers.fake_now;
    nanos oldest = oldest_allowed(process, which);
    int result = sys_remove(process->kernel, path, which == BY_MKDIR ? S_IFDIR : S_IFREG);
    if (result == -ENOENT)
        expect_history(path, 0, oldest, "a removal");
    else if (!lost_race(result, path, began) && succeeded(result, "removal", path))
        note_own_change(process, which, began);
}

/* Now and then a process takes the holder for dead, as it may well be. */
void take_lock_file(struct process *process)
{
    size_t which = draw(LOCK_FILES);
    const char *path = shared_paths[which];
    for (int tries = 0; tries < 4 && !current->killed_at; tries++) {
        nanos began = timers.fake_now;
        int result = create_exclusively(process, which);
        if (result == -EEXIST) {
            expect_history(path, ANY_OBJECT, began, "EEXIST");
        } else if (!lost_race(result, path, began) && succeeded(result, "creation", path)) {
            if (!history_change(path, process->mount->index, began))
                fail_seed("thread %d is told that it has made %s, and has not", current->id, path);
            note_own_change(process, which, began);
        }
        think();
        if (result == 0 || one_in(4))
            remove_lock_file(process, which);
    }
}

void look_at_name(struct process *process)
{
    for (int looks = 0; looks < 4; looks++, think()) {
        size_t which = draw(ARRAY_LENGTH(shared_paths));
        const char *path = shared_paths[which];
        nanos began = timers.fake_now;
        nanos oldest = oldest_allowed(process, which);
        struct attr attr;
        int result = sys_stat(process->kernel, path, &attr);
        if (result == -ENOENT)
            expect_history(path, 0, oldest, "stat");
        else if (!lost_race(result, path, began) && succeeded(result, "stat", path))
            expect_history(path, attr.fileid, oldest, "stat");
    }
}

/* A file's contents follow from its number. */
static uint64_t contents_of(uint64_t fileid, char *data)
{
    uint64_t length = fileid == first_replaced ? 0 : 1 + fileid * 7919 % (extent / 4);
    fill(data, length, fileid);
    return length;
}

/* A RENAME that is resent after a crash fails if its file has been replaced in its turn. */
static void publish(struct process *process, const char *path)
{
    nanos began = timers.fake_now;
    int result = sys_rename(process->kernel, path, REPLACED);
    bool may_run_twice = server_has_crashed || (speaks_v4 && server_forgot_replies());
    if (!(may_run_twice && lost_race(result, path, began)) && succeeded(result, "rename", path))
        note_own_change(process, LOCK_FILES, began);
    if (history_shows(REPLACED, 0, SECOND))
        fail_seed("thread %d: a rename has left " REPLACED " missing for a while", current->id);
}

void replace_by_rename(struct process *process)
{
    char path[PATH_BYTES];
    struct file *file;
    sprintf(path, "dir/new%d", current->id);
    int flags = O_WRONLY | O_CREAT | (one_in(2) ? O_TRUNC : 0);
    if (!succeeded(sys_open(process->kernel, path, flags, &file), "open", path))
        return;
    uint64_t length = contents_of(file->fileid, process->buffer);
    bool closes_first = one_in(2);
    succeeded(sys_write(file, 0, process->buffer, length), "write", path);
    if (closes_first)
        succeeded(sys_close(file), "close", path);
    if (!halted)
        publish(process, path);
    if (!closes_first)
        succeeded(sys_close(file), "close", path);
}

static void read_replaced(struct process *process, struct file *file)
{
    char *expected = process->buffer;
    char *data = expected + extent / 2;
    uint64_t length = contents_of(file->fileid, expected);
    int count = sys_read(file, 0, data, extent / 2);
    if ((count == -ESTALE && !object_by_number(file->fileid)) ||
        !succeeded(count, "read", REPLACED))
        return;
    totals->checked_bytes += length;
    if ((uint64_t)count != length || memcmp(data, expected, length) != 0)
        fail_seed("thread %d: " REPLACED " is not whole, with %d bytes for %" PRIu64, current->id,
                  count, length);
}

/* Only a long wait for the directory's lock, which the filesystem cannot see, excuses ESTALE. */
void open_replaced(struct process *process)
{
    for (int opens = 0; opens < 3; opens++) {
        struct file *file;
        nanos oldest = oldest_allowed(process, LOCK_FILES);
        int result = sys_open(process->kernel, REPLACED, O_RDONLY, &file);
        if ((result == -ESTALE && current->waited_for_directory > RETRY_TIME) ||
            !succeeded(result, "open", REPLACED))
            return;
        expect_history(REPLACED, file->fileid, oldest, "open");
        think();
        read_replaced(process, file);
        succeeded(sys_close(file), "close", REPLACED);
    }
}

/* Only a REMOVE that a killed process has sent, or one that is resent, may take an open file. */
static bool still_works(int result, const char *call, const char *path, uint64_t fileid)
{
    return !(result == -ESTALE && history_removed_by_late_call(path, fileid)) &&
           succeeded(result, call, path);
}

/* The processes of one mount share the name, and each has its own part of the file. */
void use_unlinked(struct process *process)
{
    struct fake_kernel *kernel = process->kernel;
    const char *path = scratch_paths[process->mount->index];
    struct file *file;
    nanos began = timers.fake_now;
    int result = sys_open(kernel, path, O_RDWR | O_CREAT, &file);
    if (lost_race(result, path, began) || !succeeded(result, "open", path))
        return;
    uint64_t fileid = file->fileid;
    uint64_t length = extent / 10;
    uint64_t offset = process->index * length;
    char *data = process->buffer;
    fill(data, length, draw(UINT64_MAX));
    bool written = still_works(sys_write(file, offset, data, length), "write", path, fileid);
    bool unlinks_open = one_in(2);
    if (unlinks_open && (result = sys_remove(kernel, path, S_IFREG)) != -ENOENT)
        succeeded(result, "unlink", path);
    think();
    if (written && still_works(sys_fsync(file), "fsync", path, fileid) &&
        still_works(result = sys_read(file, offset, data + length, length), "read", path, fileid) &&
        ((uint64_t)result != length || memcmp(data, data + length, length) != 0))
        fail_seed("thread %d: %s does not read as it was written", current->id, path);
    still_works(sys_close(file), "close", path, fileid);
    if (!unlinks_open && (result = sys_remove(kernel, path, S_IFREG)) != -ENOENT)
        succeeded(result, "unlink", path);
}

/* mkdir -p tree && touch tree/leaf; rm -r tree */
void make_tree(struct process *process)
{
    struct fake_kernel *kernel = process->kernel;
    struct file *file;
    nanos began = timers.fake_now;
    int result = sys_mkdir(kernel, "tree");
    if (result == -EEXIST)
        expect_history("tree", ANY_OBJECT, began, "EEXIST");
    else if (lost_race(result, "tree", began) || !succeeded(result, "mkdir", "tree"))
        return;
    const struct name_event *made = result ? NULL : history_change("tree", CLIENTS, began);
    result = sys_open(kernel, "tree/leaf", O_WRONLY | O_CREAT, &file);
    if (!lost_race(result, "tree", made ? made->at : began) &&
        !lost_race(result, "tree/leaf", began) && succeeded(result, "open", "tree/leaf"))
        succeeded(sys_close(file), "close", "tree/leaf");
    think();
    if ((result = sys_remove(kernel, "tree/leaf", S_IFREG)) != -ENOENT && result != -ESTALE)
        succeeded(result, "unlink", "tree/leaf");
    if ((result = sys_remove(kernel, "tree", S_IFDIR)) != -ENOENT && result != -ENOTEMPTY)
        succeeded(result, "rmdir", "tree");
}

struct seen_names {
    nanos began;
    unsigned shared[ARRAY_LENGTH(shared_paths)];
    unsigned lasting[ARRAY_LENGTH(lasting_names)];
};

static void see_name(void *context, const char *name)
{
    struct seen_names *seen = context;
    char path[PATH_BYTES];
    if (strcmp(name, ".") == 0 || strcmp(name, "..") == 0)
        return;
    sprintf(path, "dir/%s", name);
    expect_history(path, ANY_OBJECT, seen->began, "a listing");
    for (size_t i = 0; i < ARRAY_LENGTH(shared_paths); i++)
        seen->shared[i] += strcmp(path, shared_paths[i]) == 0;
    for (size_t i = 0; i < ARRAY_LENGTH(lasting_names); i++)
        seen->lasting[i] += strcmp(name, lasting_names[i]) == 0;
}

void list_names(struct process *process)
{
    struct seen_names seen = {.began = timers.fake_now};
    if (!succeeded(sys_list(process->kernel, "dir", see_name, &seen), "listing", "dir"))
        return;
    for (size_t i = 0; i < ARRAY_LENGTH(shared_paths); i++)
        if (!seen.shared[i])
            expect_history(shared_paths[i], 0, seen.began, "a listing");
    for (size_t i = 0; i < ARRAY_LENGTH(lasting_names); i++)
        if (seen.lasting[i] != 1)
            fail_seed("a listing has %s %u times", lasting_names[i], seen.lasting[i]);
}
