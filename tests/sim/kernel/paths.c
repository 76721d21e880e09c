/* The system calls that take paths. Each runs once more after ESTALE, trusting no entry. */
#include "internal.h"

/* One attempt at a system call. */
struct walk {
    struct fake_kernel *kernel;
    bool forced;
    struct inode *dir; /* Held, like the next two. */
    struct inode *inode;
    struct inode *target;
    const char *name; /* The last of the path. */

    const char *path;
    const char *new_path;
    int flags;
    mode_t type;
    void *result;
};

static struct inode *take_entry(struct inode *dir, const char *name,
                                const struct kernel_entry *entry, uint64_t attr_version)
{
    nanos told_at = timers.fake_now;
    struct inode *inode = inode_obtain(dir->kernel, entry, attr_version);
    dentry_set(dir, name, inode, told_at + entry->timeout - timers.fake_now);
    return inode;
}

/* Leaves `*found` null if there is no entry that stands. A new inode in the answer is forgotten. */
static int revalidate(struct inode *dir, const char *name, bool forced, struct inode **found)
{
    struct dentry *dentry = dentry_find(dir, name);
    struct inode *inode = *found = dentry ? inode_hold(dentry->inode) : NULL;
    if (!inode || (!forced && timers.fake_now < dentry->expires))
        return 0;
    struct request request = request_for(dir->kernel);
    int error = ASK(&request, fs_lookup, dir->node, name);
    const struct kernel_entry *entry = &request.reply.entry;
    bool same = !error && entry->node == inode->node;
    dentry = dentry_find(dir, name);
    if (dentry && dentry->inode == inode && same)
        dentry->expires = timers.fake_now + entry->timeout;
    else if (dentry && dentry->inode == inode && error != EINTR)
        dentry_drop(dir, name);
    if (same) {
        inode_release(inode_obtain(dir->kernel, entry, request.attr_version));
        return 0;
    }
    if (!error && request_travel(dir->kernel))
        fs_forget(entry->node, 1);
    inode_release(inode);
    *found = NULL;
    return error == EINTR ? error : 0;
}

static int look_up_locked(struct inode *dir, const char *name, bool forced, struct inode **found)
{
    int error = revalidate(dir, name, forced, found);
    if (error || *found)
        return error;
    struct request request = request_for(dir->kernel);
    if (!(error = ASK(&request, fs_lookup, dir->node, name)))
        *found = take_entry(dir, name, &request.reply.entry, request.attr_version);
    return error;
}

static int look_up(struct inode *dir, const char *name, bool forced, struct inode **found)
{
    int error = revalidate(dir, name, forced, found);
    if (error || *found)
        return error;
    nanos began = timers.fake_now;
    rwlock_take(&dir->lock, false);
    current->waited_for_directory += timers.fake_now - began;
    error = look_up_locked(dir, name, forced, found);
    rwlock_release(&dir->lock);
    return error;
}

static void let_go(struct inode **inode)
{
    if (*inode)
        inode_release(*inode);
    *inode = NULL;
}

static int find_parent(struct walk *walk, const char *path)
{
    let_go(&walk->dir);
    walk->dir = inode_hold(walk->kernel->root);
    walk->name = path;
    for (const char *slash; (slash = strchr(walk->name, '/')); walk->name = slash + 1) {
        char name[ENTRY_NAME_BYTES] = "";
        struct inode *next;
        int error = look_up(walk->dir, memcpy(name, walk->name, (size_t)(slash - walk->name)),
                            walk->forced, &next);
        if (error)
            return error;
        inode_release(walk->dir);
        walk->dir = next;
    }
    return 0;
}

static int find(struct walk *walk)
{
    int error = find_parent(walk, walk->path);
    return error ? error : look_up(walk->dir, walk->name, walk->forced, &walk->inode);
}

static int run(int (*attempt)(struct walk *walk), struct walk walk, bool may_create)
{
    int error = current->killed_at ? EINTR : ESTALE;
    current->may_create = may_create;
    current->waited_for_directory = 0;
    trace("thread %d walks %s", current->id, walk.path);
    for (int attempts = 0; error == ESTALE && attempts < 2; attempts++) {
        walk.forced = attempts > 0;
        current->can_do_without = false;
        error = attempt(&walk);
        let_go(&walk.dir);
        let_go(&walk.inode);
        let_go(&walk.target);
    }
    return -error;
}

static int with_directory_locked(struct walk *walk, const char *path,
                                 int (*change)(struct walk *walk))
{
    int error = find_parent(walk, path);
    if (error)
        return error;
    rwlock_take(&walk->dir->lock, true);
    error = change(walk);
    rwlock_release(&walk->dir->lock);
    return error;
}

static int create_locked(struct walk *walk)
{
    bool exclusive = walk->flags & O_EXCL;
    current->can_do_without = true;
    int error = look_up_locked(walk->dir, walk->name, walk->forced || exclusive, &walk->inode);
    if (error != ENOENT)
        return !error && exclusive ? EEXIST : error;
    struct request request = request_for(walk->kernel);
    if ((error = ASK(&request, fs_create, walk->dir->node, walk->name, 0644, walk->flags)))
        return error;
    walk->inode = take_entry(walk->dir, walk->name, &request.reply.entry, 0);
    walk->dir->attrs_expire = 0;
    *(struct file **)walk->result = file_open(walk->inode, &request.reply.open, walk->flags);
    return 0;
}

static int attempt_open(struct walk *walk)
{
    struct file **file = walk->result;
    int error =
        walk->flags & O_CREAT ? with_directory_locked(walk, walk->path, create_locked) : find(walk);
    if (error || *file)
        return error;
    struct request request = request_for(walk->kernel);
    if ((error = ASK(&request, fs_open, walk->inode->node, walk->flags & ~(O_CREAT | O_TRUNC))))
        return error;
    *file = file_open(walk->inode, &request.reply.open, walk->flags);
    if (walk->flags & O_TRUNC && (error = inode_truncate(walk->inode, NULL, 0))) {
        file_put(*file);
        *file = NULL;
    }
    return error;
}

int sys_open(struct fake_kernel *kernel, const char *path, int flags, struct file **file)
{
    *file = NULL;
    return run(attempt_open, (struct walk){kernel, .path = path, .flags = flags, .result = file},
               flags & O_EXCL);
}

static int attempt_stat(struct walk *walk)
{
    current->can_do_without = true;
    int error = find(walk);
    return error ? error : inode_stat(walk->inode, walk->result);
}

int sys_stat(struct fake_kernel *kernel, const char *path, struct attr *attr)
{
    return run(attempt_stat, (struct walk){kernel, .path = path, .result = attr}, false);
}

/* Makes a link to `inode`, or without one a directory. */
static int add_locked(struct walk *walk)
{
    current->can_do_without = true;
    int error = look_up_locked(walk->dir, walk->name, true, &walk->target);
    if (error != ENOENT)
        return error ? error : EEXIST;
    struct request request = request_for(walk->kernel);
    error = walk->inode ? ASK(&request, fs_link, walk->dir->node, walk->name, walk->inode->node)
                        : ASK(&request, fs_mkdir, walk->dir->node, walk->name, 0755);
    if (!error) {
        walk->target = take_entry(walk->dir, walk->name, &request.reply.entry, 0);
        walk->dir->attrs_expire = 0;
    }
    return error;
}

static int attempt_mkdir(struct walk *walk)
{
    return with_directory_locked(walk, walk->path, add_locked);
}

int sys_mkdir(struct fake_kernel *kernel, const char *path)
{
    return run(attempt_mkdir, (struct walk){kernel, .path = path}, true);
}

static int attempt_link(struct walk *walk)
{
    int error = find(walk);
    return error ? error : with_directory_locked(walk, walk->new_path, add_locked);
}

int sys_link(struct fake_kernel *kernel, const char *path, const char *new_path)
{
    return run(attempt_link, (struct walk){kernel, .path = path, .new_path = new_path}, true);
}

static int remove_locked(struct walk *walk)
{
    int error = look_up_locked(walk->dir, walk->name, walk->forced, &walk->inode);
    if (error)
        return error;
    rwlock_take(&walk->inode->lock, true);
    struct request request = request_for(walk->kernel);
    error = walk->type == S_IFDIR ? ASK(&request, fs_rmdir, walk->dir->node, walk->name)
                                  : ASK(&request, fs_unlink, walk->dir->node, walk->name);
    rwlock_release(&walk->inode->lock);
    if (!error) {
        inode_note_change(walk->inode);
        walk->dir->attrs_expire = 0;
    }
    if (!error || error == EINTR || error == ENOENT)
        dentry_drop(walk->dir, walk->name);
    return error;
}

static int attempt_remove(struct walk *walk)
{
    return with_directory_locked(walk, walk->path, remove_locked);
}

int sys_remove(struct fake_kernel *kernel, const char *path, mode_t type)
{
    return run(attempt_remove, (struct walk){kernel, .path = path, .type = type}, false);
}

static int rename_locked(struct walk *walk)
{
    struct inode *dir = walk->dir;
    const char *new_name = walk->new_path + (walk->name - walk->path);
    int error = look_up_locked(dir, walk->name, walk->forced, &walk->inode);
    if (error || ((error = look_up_locked(dir, new_name, true, &walk->target)) && error != ENOENT))
        return error;
    struct request request = request_for(walk->kernel);
    error = ASK(&request, fs_rename, dir->node, walk->name, dir->node, new_name);
    const struct dentry *moved = dentry_find(dir, walk->name);
    if (!error) {
        dentry_set(dir, new_name, walk->inode, moved ? moved->expires - timers.fake_now : 0);
        dir->attrs_expire = walk->inode->attrs_expire = 0;
    }
    if (!error && walk->target)
        inode_note_change(walk->target);
    if (error == EINTR || error == ENOENT)
        dentry_drop(dir, new_name);
    if (!error || error == EINTR || error == ENOENT)
        dentry_drop(dir, walk->name);
    return error;
}

static int attempt_rename(struct walk *walk)
{
    return with_directory_locked(walk, walk->path, rename_locked);
}

int sys_rename(struct fake_kernel *kernel, const char *path, const char *new_path)
{
    return run(attempt_rename, (struct walk){kernel, .path = path, .new_path = new_path}, false);
}

struct lister {
    void (*each)(void *context, const char *name);
    void *context;
    struct open_directory *directory;
    uint64_t position;
    bool ended;
};

/* The caller may have room for fewer entries than the kernel has taken. */
static int list_some(struct inode *dir, struct lister *lister)
{
    struct kernel_dir_entry entries[LISTING_ROOM];
    char names[LISTING_ROOM * ENTRY_NAME_BYTES];
    rwlock_take(&dir->lock, false);
    struct request request = request_for(dir->kernel);
    request.entries = entries;
    request.data = names;
    int error = ASK(&request, fs_readdir, lister->directory, lister->position,
                    1 + draw(LISTING_ROOM), dir->kernel->lists_plus);
    size_t count = error ? 0 : request.reply.listing.count;
    size_t room = 1 + draw(2 * LISTING_ROOM);
    for (size_t i = 0; i < count; i++) {
        if (entries[i].entry.node)
            inode_release(
                take_entry(dir, entries[i].name, &entries[i].entry, request.attr_version));
        if (i < room) {
            lister->each(lister->context, entries[i].name);
            lister->position = entries[i].position;
        }
    }
    rwlock_release(&dir->lock);
    lister->ended = count == 0;
    return error;
}

static int attempt_list(struct walk *walk)
{
    struct lister *lister = walk->result;
    struct request request = request_for(walk->kernel);
    int error = find(walk);
    if (error || (error = ASK(&request, fs_opendir, walk->inode->node)))
        return error;
    lister->directory = request.reply.directory;
    while (!lister->ended && !error)
        error = current->killed_at ? EINTR : list_some(walk->inode, lister);
    if (request_travel(walk->kernel))
        fs_releasedir(lister->directory);
    return error;
}

int sys_list(struct fake_kernel *kernel, const char *path,
             void (*each)(void *context, const char *name), void *context)
{
    struct lister lister = {.each = each, .context = context};
    return run(attempt_list, (struct walk){kernel, .path = path, .result = &lister}, false);
}
