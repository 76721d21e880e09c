/* Listing. An open directory keeps one reply's entries, and positions are the server's cookies. */
#include <dirent.h>
#include <errno.h>
#include <stdlib.h>

#include "base/log.h"
#include "fs/op/access.h"
#include "fs/op/lookup.h"
#include "fs/operations.h"
#include "fs/silly_rename.h"
#include "meta/name_cache.h"

struct directory {
    LIST_ENTRY(directory) link;
    struct cred cred;
    unsigned holds; /* One is the kernel's. */
    struct listing page;
    bool has_page;
    nanos fetched; /* When the page's call was submitted. */
    /* The cookies that pages have started from since the last seek. A server that hands one out
     * again would keep the listing going for ever. */
    struct spans visited;
};

struct dir_opening {
    struct request request;
    struct fuse_file_info info;
};

struct dir_reading {
    struct request request;
    struct directory *directory;
    uint64_t cookie;
    size_t size;
    bool plus;
    bool verifier_dropped;
};

static struct directory *directory_of(const struct fuse_file_info *info)
{
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel hands back what it was given at open.
    return (struct directory *)(uintptr_t)info->fh;
}

static void forget_visited(struct directory *directory)
{
    while (!spans_empty(&directory->visited)) {
        struct span *span = RB_ROOT(&directory->visited);
        spans_remove(&directory->visited, span);
        free(span);
    }
}

static void release(struct directory *directory)
{
    if (--directory->holds > 0)
        return;
    forget_visited(directory);
    free(directory->page.entries);
    free(directory);
}

static void close_directory(struct directory *directory)
{
    LIST_REMOVE(directory, link);
    release(directory);
}

void directories_close_all(struct fs *fs)
{
    struct directory *directory;
    struct directory *next;
    LIST_FOREACH_SAFE(directory, &fs->directories, link, next)
        close_directory(directory);
}

static void answer_opendir(struct request *request)
{
    struct fuse_file_info *info = &((struct dir_opening *)request)->info;
    int error = request->call.error;
    struct directory *directory = error || !request->req ? NULL : calloc(1, sizeof *directory);
    if (directory) {
        directory->cred = request->cred;
        directory->holds = 1;
        LIST_INSERT_HEAD(&request->fs->directories, directory, link);
        info->fh = (uintptr_t)directory;
        if (fuse_reply_open(request_take(request), info) != 0)
            close_directory(directory);
    }
    request_finish(request, error ? error : ENOMEM);
}

void op_opendir(fuse_req_t req, fuse_ino_t ino, struct fuse_file_info *info)
{
    struct dir_opening *opening = request_start(req, ino, sizeof *opening);
    if (!opening)
        return;
    struct request *request = &opening->request;
    opening->info = *info;
    /* The control ioctl needs the root even in an outage. Listing it still asks the server. */
    if (ino == FUSE_ROOT_ID)
        answer_opendir(request);
    else
        access_check(request, request->node, RIGHT_READ, ACCESS_MAY_BE_CACHED, answer_opendir);
}

void op_releasedir(fuse_req_t req, fuse_ino_t ino, struct fuse_file_info *info)
{
    (void)ino;
    close_directory(directory_of(info));
    fuse_reply_err(req, 0);
}

/* The server makes each change to a directory durable before it answers. */
void op_fsyncdir(fuse_req_t req, fuse_ino_t ino, int data_only, struct fuse_file_info *info)
{
    (void)ino;
    (void)data_only;
    (void)info;
    fuse_reply_err(req, 0);
}

static void finish_reading(struct dir_reading *reading, int error)
{
    release(reading->directory);
    request_finish(&reading->request, error);
}

/* The index of the entry that follows `cookie`, or SIZE_MAX if the page does not reach there. */
static size_t position_in_page(const struct directory *directory, uint64_t cookie)
{
    const struct listing *page = &directory->page;
    if (!directory->has_page)
        return SIZE_MAX;
    for (size_t next = page->count; next > 0; next--)
        if (page->entries[next - 1].cookie == cookie)
            return next;
    return page->cookie == cookie ? 0 : SIZE_MAX;
}

/* The entry's node, held, if the kernel may be given it. */
static struct node *describe(const struct dir_reading *reading, const struct dir_entry *entry)
{
    struct node *dir = reading->request.node;
    nanos fetched = reading->directory->fetched;
    bool is_dot = strcmp(entry->name, ".") == 0 || strcmp(entry->name, "..") == 0;
    /* After a change to the directory, the entry could bring a removed name back. */
    if (!reading->plus || !entry->described || is_dot || attrs_changed_since(&dir->attrs, fetched))
        return NULL;
    struct node *child = node_obtain(dir->fs, &entry->handle, &entry->attr, fetched);
    if (child)
        names_set(dir, entry->name, child);
    return child;
}

/* The bytes that the entry takes; nothing is added if that is more than `room`. */
static size_t add_entry(const struct dir_reading *reading, const struct dir_entry *entry, char *at,
                        size_t room)
{
    fuse_req_t req = reading->request.req;
    off_t next = (off_t)entry->cookie;
    struct fuse_entry_param described = {
        .attr = {.st_ino = entry->fileid, .st_mode = entry->described ? entry->attr.mode : 0}};
    if (!reading->plus)
        return fuse_add_direntry(req, at, room, entry->name, &described.attr, next);

    size_t needed = fuse_add_direntry_plus(req, NULL, 0, entry->name, NULL, 0);
    if (needed > room)
        return needed;
    struct node *child = describe(reading, entry);
    if (child) {
        described = entry_of(reading->request.node, child);
        /* One may have the right to list a directory and not to search it. */
        if (!access_granted(reading->request.node, &reading->request.cred, RIGHT_LOOKUP))
            described.entry_timeout = 0;
        child->lookups++;
        node_release(child);
    }
    return fuse_add_direntry_plus(req, at, room, entry->name, &described, next);
}

static void answer_from_page(struct dir_reading *reading, size_t first)
{
    const struct listing *page = &reading->directory->page;
    char *buffer = reading->request.req ? malloc(reading->size) : NULL;
    size_t used = 0;
    for (size_t i = first; buffer && i < page->count; i++) {
        size_t length = add_entry(reading, &page->entries[i], buffer + used, reading->size - used);
        if (length > reading->size - used)
            break;
        used += length;
    }
    if (buffer)
        fuse_reply_buf(request_take(&reading->request), buffer, used);
    free(buffer);
    finish_reading(reading, ENOMEM);
}

/* 0, ELOOP or ENOMEM. Each cookie is kept as the byte before it, so that the largest fits too. */
static int visit(struct directory *directory, const struct listing *page)
{
    struct span *span = NULL;
    if (page->cookie && !spans_at(&directory->visited, page->cookie - 1)) {
        if (!(span = malloc(sizeof *span)))
            return ENOMEM;
        span->range = (struct range){page->cookie - 1, page->cookie};
        spans_insert(&directory->visited, span);
    }
    for (size_t i = 0; i < page->count; i++)
        if (spans_at(&directory->visited, page->entries[i].cookie - 1))
            return ELOOP;
    return 0;
}

static void fetch_page(struct request *request);

static void page_fetched(struct request *request)
{
    struct dir_reading *reading = (struct dir_reading *)request;
    struct directory *directory = reading->directory;
    struct call *call = &request->call;
    int error = call->error;
    /* Servers that refuse an old verifier after a change take the cookie without one. */
    if (error == ESPIPE && !reading->verifier_dropped) {
        reading->verifier_dropped = true;
        fetch_page(request);
        return;
    }
    if (!error) {
        call->listing.cookie = reading->cookie;
        error = visit(directory, &call->listing);
        if (error)
            free(call->listing.entries);
    }
    if (error == ELOOP)
        log_error("%s%s: the server's listing runs in a circle", request->fs->options.mountpoint,
                  node_path(request->node).text);
    if (error) {
        finish_reading(reading, error == ESPIPE ? EIO : error);
        return;
    }
    free(directory->page.entries);
    directory->page = call->listing;
    directory->has_page = true;
    directory->fetched = call->submitted;
    answer_from_page(reading, 0);
}

static void fetch_page(struct request *request)
{
    const struct dir_reading *reading = (struct dir_reading *)request;
    bool with_verifier = reading->cookie && !reading->verifier_dropped;
    request->call = (struct call){
        .op = OP_READDIR,
        .listing = {.plus = request->fs->options.rdirplus,
                    .cookie = reading->cookie,
                    .verifier = with_verifier ? reading->directory->page.verifier : 0}};
    request_call(request, request->node, NULL, page_fetched);
}

static void read_directory(fuse_req_t req, fuse_ino_t ino, size_t size, off_t offset,
                           const struct fuse_file_info *info, bool plus)
{
    struct directory *directory = directory_of(info);
    struct dir_reading *reading = request_start_as(req, ino, &directory->cred, sizeof *reading);
    if (!reading)
        return;
    directory->holds++;
    reading->directory = directory;
    reading->cookie = (uint64_t)offset;
    reading->size = size;
    reading->plus = plus;

    /* A rewind must show the directory as it is now. */
    size_t first = offset ? position_in_page(directory, reading->cookie) : SIZE_MAX;
    if (first < directory->page.count || (first != SIZE_MAX && directory->page.eof)) {
        answer_from_page(reading, first);
        return;
    }
    if (first == SIZE_MAX)
        forget_visited(directory);
    silly_await_removals(&reading->request, fetch_page);
}

void op_readdir(fuse_req_t req, fuse_ino_t ino, size_t size, off_t offset,
                struct fuse_file_info *info)
{
    read_directory(req, ino, size, offset, info, false);
}

void op_readdirplus(fuse_req_t req, fuse_ino_t ino, size_t size, off_t offset,
                    struct fuse_file_info *info)
{
    read_directory(req, ino, size, offset, info, true);
}
