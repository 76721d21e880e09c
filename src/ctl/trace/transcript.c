#include "ctl/trace/transcript.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "ctl/trace/tree.h"
#include "ctl/util/alloc.h"

enum { WALK_MAX = 32 };

struct recorded_thread {
    pid_t id;
    uint64_t last_event;
    /* Its latest events, as long as they are lookups: its next call may be what caused them. */
    struct {
        uint64_t event;
        const struct trace_entry *entry;
    } walk[WALK_MAX];
    size_t walked;
};

struct recorded_handle {
    UT_hash_handle hh;
    uint64_t key; /* The mount's, or 0 while this one is free. */
    struct trace_object *object;
    bool writes;
    uint64_t last_event;
    struct trace_marks marks;
};

struct transcript {
    struct trace_file file;
    struct trace_tree tree;
    struct trace_order order;
    uint64_t dropped;
    struct recorded_thread threads[TRACE_THREADS];
    struct recorded_handle *open; /* By key. */
    uint32_t last_handle;
    struct recorded_handle handles[TRACE_HANDLES + 1];
};

struct transcript *transcript_begin(FILE *stream)
{
    struct transcript *transcript = allocate(sizeof *transcript);
    transcript->file.stream = stream;
    transcript->order.file = &transcript->file;
    trace_write_header(&transcript->file);
    tree_init(&transcript->tree, &transcript->file);
    return transcript;
}

struct transcript_totals transcript_end(struct transcript *transcript, uint64_t dropped)
{
    struct transcript_totals totals = {transcript->order.count, transcript->dropped + dropped};
    order_finish(&transcript->order);
    tree_finish(&transcript->tree);
    trace_write(
        &transcript->file,
        &(struct trace_record){.op = TRACE_END, .offset = totals.events, .length = totals.dropped});
    HASH_CLEAR(hh, transcript->open);
    free(transcript);
    return totals;
}

/* A new thread takes the number of the one that has been silent longest. */
static uint16_t thread_number(struct transcript *transcript, pid_t id)
{
    struct recorded_thread *threads = transcript->threads;
    size_t oldest = 0;
    for (size_t i = 0; i < TRACE_THREADS; i++) {
        if (threads[i].last_event && threads[i].id == id)
            return (uint16_t)i;
        if (threads[i].last_event < threads[oldest].last_event)
            oldest = i;
    }
    threads[oldest] = (struct recorded_thread){.id = id};
    return (uint16_t)oldest;
}

static struct trace_event *begin(struct transcript *transcript,
                                 const struct trace_observation *seen, enum trace_op op)
{
    uint16_t thread = thread_number(transcript, seen->thread);
    struct trace_event *event = order_begin(&transcript->order, thread, seen->began, seen->ended);
    event->record.op = (uint8_t)op;
    transcript->threads[thread].last_event = event->number;
    return event;
}

static void end(struct transcript *transcript, struct trace_event *event)
{
    transcript->threads[event->record.thread].walked = 0;
    order_end(&transcript->order, event);
}

/*
 * The lookups that led the kernel to the entry become pauses, since the replay's own call will walk
 * the same path. Says whether there were any.
 */
static bool absorb_walk(struct transcript *transcript, const struct trace_event *event,
                        const struct trace_entry *entry)
{
    struct recorded_thread *thread = &transcript->threads[event->record.thread];
    size_t walked = thread->walked;
    for (size_t depth = 0; entry && thread->walked && depth < TRACE_DEPTH_MAX; depth++) {
        if (thread->walk[thread->walked - 1].entry == entry) {
            struct trace_event *lookup =
                order_recall(&transcript->order, thread->walk[--thread->walked].event);
            if (lookup) {
                lookup->record.op = TRACE_PAUSE;
                lookup->record.flags = 0;
                lookup->record.path = 0;
            }
        }
        entry = tree_parent(entry);
    }
    return thread->walked < walked;
}

/* The entry must have a path. */
static uint32_t use_entry(struct transcript *transcript, struct trace_event *event,
                          struct trace_entry *entry, enum trace_use use)
{
    order_use(event, &entry->marks, use);
    if (use == USE_CHANGES)
        order_use(event, &entry->dir->marks, USE_WRITES);
    for (struct trace_entry *above = entry; (above = tree_parent(above));)
        order_use(event, &above->marks, USE_REFERS);
    return tree_path(&transcript->tree, entry);
}

static void use_handle(struct transcript *transcript, struct trace_event *event,
                       struct recorded_handle *handle, enum trace_use use)
{
    order_use(event, &handle->marks, use);
    handle->last_event = event->number;
    event->record.handle = (uint32_t)(handle - transcript->handles);
}

static struct recorded_handle *find_handle(const struct transcript *transcript, uint64_t key)
{
    struct recorded_handle *handle;
    HASH_FIND(hh, transcript->open, &key, sizeof key, handle);
    return handle;
}

/* The kernel tells of each close by a flush, and later and from no thread that it was the last. */
static void add_release(struct transcript *transcript, const struct trace_observation *seen)
{
    struct recorded_handle *handle = find_handle(transcript, seen->handle);
    if (!handle)
        return;
    struct trace_event *event = order_recall(&transcript->order, handle->last_event);
    if (!event || event->record.op != TRACE_FLUSH) {
        event = order_begin(&transcript->order, handle->marks.use.thread, seen->began, seen->ended);
        order_use(event, &handle->object->marks, handle->writes ? USE_WRITES : USE_REFERS);
    }
    event->record.op = TRACE_CLOSE;
    use_handle(transcript, event, handle, USE_CHANGES);
    order_end(&transcript->order, event);
    if (handle->object->handle == event->record.handle)
        handle->object->handle = 0;
    HASH_DEL(transcript->open, handle);
    handle->key = 0;
}

/* Numbers are taken in turn, as an open has to wait for the close of its number's last user. */
static struct recorded_handle *new_handle(struct transcript *transcript, uint64_t key)
{
    for (size_t i = 0; i < TRACE_HANDLES; i++) {
        transcript->last_handle = transcript->last_handle % TRACE_HANDLES + 1;
        struct recorded_handle *handle = &transcript->handles[transcript->last_handle];
        if (!handle->key) {
            handle->key = key;
            HASH_ADD(hh, transcript->open, key, sizeof key, handle);
            return handle;
        }
    }
    return NULL;
}

static uint8_t open_flags(int flags, bool creates)
{
    return (uint8_t)(((flags & O_ACCMODE) != O_WRONLY ? TRACE_READS : 0) |
                     ((flags & O_ACCMODE) != O_RDONLY ? TRACE_WRITES : 0) |
                     (creates ? TRACE_CREATES : 0) |
                     (creates && flags & O_EXCL ? TRACE_EXCLUSIVELY : 0) |
                     (flags & O_APPEND ? TRACE_APPENDS : 0) |
                     (flags & O_DIRECT ? TRACE_DIRECTLY : 0) |
                     (flags & O_DSYNC ? TRACE_SYNCS_DATA : 0) |
                     ((flags & O_SYNC) == O_SYNC ? TRACE_SYNCS_ALL : 0));
}

/* Null if the format has no room for it. */
static struct recorded_handle *add_open(struct transcript *transcript,
                                        const struct trace_observation *seen,
                                        struct trace_object *object)
{
    add_release(transcript, seen); /* In case that was dropped. */
    bool creates = seen->kind == OBSERVED_CREATE;
    struct recorded_handle *handle = object && tree_path(&transcript->tree, object->entry)
                                         ? new_handle(transcript, seen->handle)
                                         : NULL;
    if (!handle)
        return NULL;
    struct trace_event *event =
        begin(transcript, seen, object->type == TRACE_FOLDER ? TRACE_OPENDIR : TRACE_OPEN);
    absorb_walk(transcript, event, object->entry);
    event->record.flags = open_flags(seen->flags, creates);
    event->record.path =
        use_entry(transcript, event, object->entry, creates ? USE_CHANGES : USE_REFERS);
    order_use(event, &object->marks, USE_READS);
    use_handle(transcript, event, handle, USE_CHANGES);
    handle->object = object;
    handle->writes = event->record.flags & TRACE_WRITES;
    object->handle = event->record.handle;
    end(transcript, event);
    return handle;
}

/* A file that was open before the recording is opened at its first use. */
static struct recorded_handle *adopt_handle(struct transcript *transcript,
                                            const struct trace_observation *seen)
{
    struct trace_observation open = *seen;
    open.ended = open.began;
    /* Only reads and writes have the flags, and of those not the writes of mapped pages. */
    bool has_flags = seen->kind == OBSERVED_READ ||
                     (seen->kind == OBSERVED_WRITE && (seen->flags & O_ACCMODE) != O_RDONLY);
    if (!has_flags || (seen->flags & O_ACCMODE) == O_RDONLY)
        open.flags = O_RDWR | (has_flags ? seen->flags : 0);
    return add_open(transcript, &open, tree_node(&transcript->tree, seen->node));
}

static const struct {
    enum trace_op op;
    enum trace_use use; /* Of the object. */
    uint8_t flags;
} translations[] = {
    [OBSERVED_MKNOD] = {TRACE_MKNOD, USE_CHANGES, 0},
    [OBSERVED_MKDIR] = {TRACE_MKDIR, USE_CHANGES, 0},
    [OBSERVED_SYMLINK] = {TRACE_SYMLINK, USE_CHANGES, 0},
    [OBSERVED_LINK] = {TRACE_LINK, USE_CHANGES, 0},
    [OBSERVED_UNLINK] = {TRACE_UNLINK, USE_CHANGES, 0},
    [OBSERVED_RMDIR] = {TRACE_RMDIR, USE_CHANGES, 0},
    [OBSERVED_RENAME] = {TRACE_RENAME, USE_CHANGES, 0},
    [OBSERVED_GETATTR] = {TRACE_STAT, USE_READS, 0},
    [OBSERVED_TRUNCATE] = {TRACE_TRUNCATE, USE_CHANGES, 0},
    [OBSERVED_CHOWN] = {TRACE_CHOWN, USE_WRITES, 0},
    [OBSERVED_CHMOD] = {TRACE_CHMOD, USE_WRITES, 0},
    [OBSERVED_UTIME] = {TRACE_UTIME, USE_WRITES, 0},
    [OBSERVED_TOUCH] = {TRACE_UTIME, USE_WRITES, TRACE_NOW},
    [OBSERVED_READLINK] = {TRACE_READLINK, USE_REFERS, 0},
    [OBSERVED_ACCESS] = {TRACE_ACCESS, USE_REFERS, 0},
    [OBSERVED_STATFS] = {TRACE_STATFS, USE_REFERS, 0},
    [OBSERVED_READ] = {TRACE_READ, USE_READS, 0},
    [OBSERVED_WRITE] = {TRACE_WRITE, USE_WRITES, 0},
    [OBSERVED_FLUSH] = {TRACE_FLUSH, USE_WRITES, 0},
    [OBSERVED_FSYNC] = {TRACE_FSYNC, USE_READS, 0},
    [OBSERVED_READDIR] = {TRACE_LIST, USE_READS, 0},
    [OBSERVED_GETLK] = {TRACE_LOCK, USE_REFERS, TRACE_LOCK_TEST},
    [OBSERVED_SETLK] = {TRACE_LOCK, USE_CHANGES, 0},
    [OBSERVED_FLOCK] = {TRACE_LOCK, USE_CHANGES, TRACE_LOCK_FLOCK},
};

static struct trace_event *begin_translated(struct transcript *transcript,
                                            const struct trace_observation *seen)
{
    struct trace_event *event = begin(transcript, seen, translations[seen->kind].op);
    event->record.flags = translations[seen->kind].flags;
    if (seen->kind == OBSERVED_TRUNCATE)
        event->record.offset = min_u64(seen->offset, INT64_MAX);
    return event;
}

static void fill_in_range(struct trace_record *record, const struct trace_observation *seen)
{
    record->offset = min_u64(seen->offset, INT64_MAX);
    record->length = min_u64(seen->length, INT64_MAX - record->offset);
    if (record->op != TRACE_LOCK) {
        record->length = min_u64(record->length, TRACE_TRANSFER_MAX);
    } else if (seen->error) { /* A refusal costs what a test does. */
        record->flags = TRACE_LOCK_TEST | TRACE_LOCK_EXCLUSIVE;
    } else if (seen->flags != F_UNLCK) {
        record->flags |= seen->flags == F_WRLCK ? TRACE_LOCK_EXCLUSIVE : TRACE_LOCK_SHARED;
    }
}

static bool add_by_handle(struct transcript *transcript, const struct trace_observation *seen)
{
    struct recorded_handle *handle = find_handle(transcript, seen->handle);
    if (!handle && seen->kind == OBSERVED_FLUSH)
        return true;
    if (!handle && !(handle = adopt_handle(transcript, seen)))
        return false;
    struct trace_event *event = begin_translated(transcript, seen);
    struct trace_record *record = &event->record;
    if (record->op == TRACE_READ || record->op == TRACE_WRITE || record->op == TRACE_LOCK) {
        fill_in_range(record, seen);
    } else if (record->op == TRACE_STAT) {
        record->flags = TRACE_SIZE_ONLY;
    } else if (record->op == TRACE_LIST) {
        record->offset = seen->offset != 0; /* A server may make its positions from the names. */
        record->length = seen->length;
    }
    struct trace_object *object = handle->object;
    if (record->op == TRACE_READ)
        object->read_end = max_u64(object->read_end, record->offset + record->length);
    bool idle = record->op == TRACE_FLUSH && !handle->writes;
    order_use(event, &object->marks, idle ? USE_REFERS : translations[seen->kind].use);
    use_handle(transcript, event, handle, USE_REFERS);
    end(transcript, event);
    return true;
}

/* The kernel does not say whether a call such as fstat had a descriptor. It is taken to if no path
 * was walked and the thread is at work on one, or if the object has no name any more. */
static struct recorded_handle *likely_handle(struct transcript *transcript,
                                             const struct trace_event *event,
                                             const struct trace_object *object, bool has_path)
{
    struct recorded_handle *handle = &transcript->handles[object->handle];
    const struct trace_event *last = order_recall(&transcript->order, handle->last_event);
    enum trace_op op = event->record.op;
    bool at_work =
        last && last->record.thread == event->record.thread && last->record.op != TRACE_FLUSH;
    bool takes_one = op == TRACE_STAT || (op >= TRACE_CHMOD && op <= TRACE_UTIME);
    return object->handle && takes_one && (at_work || !has_path) ? handle : NULL;
}

static bool add_by_node(struct transcript *transcript, const struct trace_observation *seen)
{
    struct trace_object *object = tree_node(&transcript->tree, seen->node);
    if (!object)
        return false;
    struct trace_event *event = begin_translated(transcript, seen);
    bool has_path = tree_path(&transcript->tree, object->entry);
    struct recorded_handle *handle = absorb_walk(transcript, event, object->entry)
                                         ? NULL
                                         : likely_handle(transcript, event, object, has_path);
    if (handle)
        use_handle(transcript, event, handle, USE_REFERS);
    else if (has_path)
        event->record.path = use_entry(transcript, event, object->entry, USE_REFERS);
    else
        event->record.op = TRACE_PAUSE;
    order_use(event, &object->marks, translations[seen->kind].use);
    end(transcript, event);
    return true;
}

static void add_lookup(struct transcript *transcript, const struct trace_observation *seen,
                       struct trace_entry *entry)
{
    if (!seen->error)
        tree_see(&transcript->tree, entry, seen->other, (mode_t)seen->mode, seen->length);
    else if (seen->error == ENOENT)
        tree_point(entry, NULL);
    struct trace_event *event = begin(transcript, seen, TRACE_STAT);
    absorb_walk(transcript, event, tree_parent(entry));
    event->record.flags = seen->error ? TRACE_MISSING : 0;
    event->record.path = use_entry(transcript, event, entry, USE_REFERS);
    struct recorded_thread *thread = &transcript->threads[event->record.thread];
    if (thread->walked == WALK_MAX) {
        thread->walked /= 2;
        memcpy(thread->walk, thread->walk + thread->walked, sizeof thread->walk / 2);
    }
    thread->walk[thread->walked].event = event->number;
    thread->walk[thread->walked++].entry = entry;
    order_end(&transcript->order, event);
}

/* `to` is the new name of a link or a rename, and otherwise null. */
static void add_change(struct transcript *transcript, const struct trace_observation *seen,
                       struct trace_entry *entry, struct trace_entry *to)
{
    struct trace_event *event = begin_translated(transcript, seen);
    absorb_walk(transcript, event, to);
    absorb_walk(transcript, event, entry);
    event->record.path = use_entry(transcript, event, entry, USE_CHANGES);
    if (to)
        event->record.other = use_entry(transcript, event, to, USE_CHANGES);
    if (entry->object)
        order_use(event, &entry->object->marks, USE_CHANGES);
    if (to && to->object)
        order_use(event, &to->object->marks, USE_CHANGES);
    end(transcript, event);
}

static bool add_by_name(struct transcript *transcript, const struct trace_observation *seen,
                        struct trace_entry *entry, const char *other_name)
{
    struct trace_tree *tree = &transcript->tree;
    struct trace_object *other = tree_node(tree, seen->other);
    struct trace_entry *to = NULL;
    if (!tree_path(tree, entry))
        return false;
    switch (seen->kind) {
    case OBSERVED_LOOKUP:
        add_lookup(transcript, seen, entry);
        return true;
    case OBSERVED_CREATE:
        tree_make(tree, entry, seen->other, S_IFREG);
        return add_open(transcript, seen, entry->object);
    case OBSERVED_LINK:
        if (!other || other->type == TRACE_FOLDER || !tree_path(tree, other->entry))
            return false;
        add_change(transcript, seen, other->entry, entry);
        tree_point(entry, other);
        return true;
    case OBSERVED_RENAME:
        if (!tree_path(tree, to = tree_entry(tree, other, other_name)))
            return false;
        /* fall through */
    case OBSERVED_UNLINK:
    case OBSERVED_RMDIR:
        if (!entry->seen)
            tree_see(tree, entry, 0, seen->kind == OBSERVED_RMDIR ? S_IFDIR : S_IFREG, 0);
        add_change(transcript, seen, entry, to);
        struct trace_object *moved = entry->object;
        tree_point(entry, NULL);
        tree_point(to, moved);
        return true;
    default:
        tree_make(tree, entry, seen->other, (mode_t)seen->mode);
        add_change(transcript, seen, entry, NULL);
        return true;
    }
}

static void add_place(struct transcript *transcript, const struct trace_observation *seen,
                      const char *name)
{
    struct trace_tree *tree = &transcript->tree;
    struct trace_entry *entry = tree_entry(tree, tree_node(tree, seen->node), name);
    /* A listing may be older than the application's own changes. */
    if (entry && (seen->kind == OBSERVED_NODE || !entry->seen))
        tree_see(tree, entry, seen->other, (mode_t)seen->mode, seen->length);
}

void transcript_add(struct transcript *transcript, const struct trace_observation *seen)
{
    struct trace_tree *tree = &transcript->tree;
    struct trace_object *object = tree_node(tree, seen->node);
    const char *name = (const char *)&seen[1];
    bool kept = true;
    if (seen->kind <= OBSERVED_ENTRY)
        add_place(transcript, seen, name);
    else if (seen->kind == OBSERVED_RELEASE)
        add_release(transcript, seen);
    else if (seen->error && seen->kind != OBSERVED_LOOKUP && seen->kind < OBSERVED_GETLK)
        end(transcript, begin(transcript, seen, TRACE_PAUSE)); /* A replay of it might succeed. */
    else if (seen->kind <= OBSERVED_RENAME)
        kept =
            add_by_name(transcript, seen, tree_entry(tree, object, name), name + strlen(name) + 1);
    else if (seen->kind == OBSERVED_OPEN || seen->kind == OBSERVED_OPENDIR)
        kept = add_open(transcript, seen, object);
    else if (seen->handle)
        kept = add_by_handle(transcript, seen);
    else
        kept = add_by_node(transcript, seen);
    transcript->dropped += !kept;
}
