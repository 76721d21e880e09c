/*
 * Walks through a tree whose files never change, so that they can be checked without cto too, and
 * the unpacking of files into a directory of one's own.
 */
#include "model.h"

enum { FOLDERS = 3, FILES = 5 };

struct names {
    char names[FOLDERS + FILES][NAME_BYTES];
    size_t count;
};

static uint64_t contents_of(uint64_t fileid, char *data)
{
    uint64_t length = fileid * 7919 % (extent / 4);
    fill(data, length, fileid);
    return length;
}

static void fill_folder(struct object *dir)
{
    for (int i = 0; i < FILES; i++) {
        char name[NAME_BYTES];
        sprintf(name, "leaf%d", i);
        struct object *file = server_make(dir, name, S_IFREG);
        static char data[FILE_BYTES_MAX];
        object_preset(file, data, contents_of(file->attr.fileid, data));
    }
}

void walks_start(void)
{
    struct object *top = server_make(server_root(), "walked", S_IFDIR);
    for (int i = 0; i < FOLDERS; i++) {
        char name[NAME_BYTES];
        sprintf(name, "sub%d", i);
        fill_folder(server_make(top, name, S_IFDIR));
    }
}

static void note_name(void *context, const char *name)
{
    struct names *seen = context;
    if (name[0] == '.')
        return;
    if (seen->count == ARRAY_LENGTH(seen->names))
        fail_seed("a listing has more names than its directory");
    strcpy(seen->names[seen->count++], name);
}

static bool list(struct process *process, const char *path, struct names *seen, size_t expected)
{
    seen->count = 0;
    if (!succeeded(sys_list(process->kernel, path, note_name, seen), "listing", path))
        return false;
    if (seen->count != expected)
        fail_seed("a listing of %s has %zu names for %zu", path, seen->count, expected);
    return true;
}

static void read_leaf(struct process *process, const char *path)
{
    struct file *file;
    if (!succeeded(sys_open(process->kernel, path, O_RDONLY, &file), "open", path))
        return;
    char *expected = process->buffer;
    char *data = expected + extent / 2;
    uint64_t length = contents_of(file->fileid, expected);
    int count = sys_read(file, 0, data, extent / 2);
    if (succeeded(count, "read", path) &&
        ((uint64_t)count != length || memcmp(data, expected, length) != 0))
        fail_seed("thread %d: %s is not whole, with %d bytes for %" PRIu64, current->id, path,
                  count, length);
    totals->checked_bytes += length;
    succeeded(sys_close(file), "close", path);
}

/* grep -r, which may skip a file or stop half-way. */
void walk_tree(struct process *process)
{
    struct names folders;
    struct names files;
    char path[PATH_BYTES];
    if (!list(process, "walked", &folders, FOLDERS))
        return;
    for (size_t i = 0; i < FOLDERS && !one_in(8); i++) {
        int length = sprintf(path, "walked/%s", folders.names[i]);
        if (!list(process, path, &files, FILES))
            return;
        for (size_t j = 0; j < FILES; j++) {
            sprintf(path + length, "/%s", files.names[j]);
            if (!one_in(8))
                read_leaf(process, path);
        }
        think();
    }
}

/* git status, with a name among them that is not there. */
void stat_tree(struct process *process)
{
    for (int i = 0; i < FOLDERS * (FILES + 1); i++) {
        char path[PATH_BYTES];
        struct attr attr;
        bool exists = i % (FILES + 1) < FILES;
        sprintf(path, "walked/sub%d/leaf%d", i / (FILES + 1), i % (FILES + 1));
        int result = sys_stat(process->kernel, path, &attr);
        if (!exists && result == -ENOENT)
            continue;
        if (!succeeded(result, "stat", path))
            return;
        if (!exists || attr.size != contents_of(attr.fileid, process->buffer))
            fail_seed("thread %d: stat of %s gives a size of %" PRIu64, current->id, path,
                      attr.size);
    }
}

/* tar x. The mtime that was set holds at the close, unless a write has come after it. */
void unpack_file(struct process *process)
{
    char path[PATH_BYTES];
    struct file *file;
    sprintf(path, "dir/unpacked%d", current->id);
    int flags = O_WRONLY | O_CREAT | (one_in(4) ? 0 : O_EXCL);
    int result = sys_open(process->kernel, path, flags, &file);
    /* A server that keeps no verifier cannot tell a CREATE that has run before. */
    bool may_run_twice = server_has_crashed || (speaks_v4 && server_forgot_replies());
    if ((result == -EEXIST && may_run_twice) || !succeeded(result, "open", path))
        return;
    uint64_t fileid = file->fileid;
    uint64_t length = 1 + draw_scaled(extent - 1);
    nanos mtime = 1 + (nanos)draw(SECOND);
    bool writes_last = one_in(4);
    fill(process->buffer, length, fileid);
    bool whole = succeeded(sys_write(file, 0, process->buffer, length), "write", path) &&
                 succeeded(sys_set_mtime(file, mtime), "futimens", path);
    think();
    if (whole && writes_last)
        whole = succeeded(sys_write(file, 0, process->buffer, 1), "write", path);
    if (!succeeded(sys_close(file), "close", path) || !whole || halted || current->killed_at)
        return;
    const struct object *object = object_by_number(fileid);
    if ((object->attr.mtime == mtime) == writes_last ||
        memcmp(object->disk.bytes, process->buffer, length) != 0)
        fail_seed("thread %d: %s is not on the server as it was closed", current->id, path);
    succeeded(sys_remove(process->kernel, path, S_IFREG), "unlink", path);
}
