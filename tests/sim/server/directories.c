/* The server's names. An entry's place in the one table is its cookie. */
#include "server.h"

enum { ENTRIES = 160 };

static struct entry {
    struct object *dir;
    struct object *child; /* Null if the entry is free. */
    char name[NAME_BYTES];
} entries[ENTRIES];

static struct object *root;
static bool has_exclusive_create;

void directories_start(void)
{
    memset(entries, 0, sizeof entries);
    root = object_create(S_IFDIR, 0);
    has_exclusive_create = !one_in(8);
}

struct object *server_root(void)
{
    return root;
}

/* Any name will do if `name` is null. */
static struct entry *find(const struct object *dir, const char *name)
{
    for (struct entry *entry = entries; entry < entries + ENTRIES; entry++)
        if (entry->dir == dir && entry->child && (!name || strcmp(entry->name, name) == 0))
            return entry;
    return NULL;
}

static struct entry *free_entry(void)
{
    for (struct entry *entry = entries; entry < entries + ENTRIES; entry++)
        if (!entry->child)
            return entry;
    fail_seed("the server has too many names");
}

static void join(char *path, const struct object *dir, const char *name)
{
    stpcpy(stpcpy(path, dir->path), name);
}

/* It takes over one link of `child`, which may be null. */
static void set_name(const struct server_call *sent, struct object *dir, const char *name,
                     struct object *child)
{
    struct entry *entry = find(dir, name);
    if (entry) {
        entry->child->attr.nlink--;
        object_touch(entry->child, false);
    } else {
        entry = free_entry();
    }
    *entry = (struct entry){.dir = dir, .child = child};
    strcpy(entry->name, name);
    object_touch(dir, true);

    struct name_event event = {.fileid = child ? child->attr.fileid : 0,
                               .at = timers.fake_now,
                               .client = sent->client,
                               .submitted = sent->submitted};
    join(event.path, dir, name);
    history_record(&event);
}

static struct object *make(const struct server_call *sent, struct object *dir, const char *name,
                           mode_t type)
{
    struct object *child = object_create(type, sent->uid);
    child->create_verifier = sent->create_verifier;
    if (type == S_IFDIR) {
        join(child->path, dir, name);
        strcat(child->path, "/");
    }
    set_name(sent, dir, name, child);
    return child;
}

struct object *server_make(struct object *dir, const char *name, mode_t type)
{
    return make(&(struct server_call){.client = CLIENTS}, dir, name, type);
}

const char *server_find_prefix(const char *prefix)
{
    static char path[PATH_BYTES];
    for (const struct entry *entry = entries; entry < entries + ENTRIES; entry++) {
        if (entry->child && strncmp(entry->name, prefix, strlen(prefix)) == 0) {
            join(path, entry->dir, entry->name);
            return path;
        }
    }
    return NULL;
}

/* A CREATE is EXCLUSIVE if it has a verifier, and GUARDED if not. */
static int create(struct server_call *sent, struct object *dir, const struct entry *entry)
{
    uint64_t verifier = sent->create_verifier;
    if (verifier && !has_exclusive_create)
        return EOPNOTSUPP;
    if (entry && !(verifier && entry->child->create_verifier == verifier))
        return EEXIST;
    mode_t type = sent->proc == PROC_MKDIR ? S_IFDIR : S_IFREG;
    sent->call.found = object_handle(entry ? entry->child : make(sent, dir, sent->name, type));
    return 0;
}

static void add_link(const struct server_call *sent, struct object *child)
{
    child->attr.nlink++;
    object_touch(child, false);
    set_name(sent, object_by_handle(&sent->to_dir), sent->to_name, child);
}

static void list(struct server_call *sent, const struct object *dir, struct listed *listed)
{
    struct listing *listing = &sent->call.listing;
    size_t room = 1 + draw(LISTED_MAX);
    size_t index = listing->cookie;
    for (listing->count = 0; index < ENTRIES && listing->count < room; index++) {
        const struct object *child = entries[index].child;
        if (!child || entries[index].dir != dir)
            continue;
        strcpy(listed[listing->count].name, entries[index].name);
        listed[listing->count++].entry = (struct dir_entry){
            .fileid = child->attr.fileid,
            .cookie = index + 1,
            .described = sent->proc == PROC_READDIRPLUS && !server_is_capricious(),
            .handle = object_handle(child),
            .attr = child->attr,
        };
    }
    listing->eof = index == ENTRIES;
}

int directories_execute(struct server_call *sent, struct object *dir, struct listed *listed)
{
    struct entry *entry = find(dir, sent->name);
    switch (sent->proc) {
    case PROC_READDIR:
    case PROC_READDIRPLUS:
        list(sent, dir, listed);
        return 0;
    case PROC_CREATE:
    case PROC_MKDIR:
        return create(sent, dir, entry);
    case PROC_LINK:
        if (find(object_by_handle(&sent->to_dir), sent->to_name))
            return EEXIST;
        add_link(sent, dir); /* It is the file here. */
        return 0;
    default:
        break;
    }
    if (!entry)
        return ENOENT;
    if (sent->proc == PROC_LOOKUP) {
        sent->call.found = object_handle(entry->child);
        return 0;
    }
    if (find(entry->child, NULL))
        return ENOTEMPTY;
    if (sent->proc == PROC_RENAME)
        add_link(sent, entry->child);
    set_name(sent, dir, sent->name, NULL);
    return 0;
}
