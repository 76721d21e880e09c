/*
 * What FUSE itself costs: a filesystem in which every name is a file that accepts and forgets
 * whatever is written. It opens files as nfschunkfs does for a writer, past the page cache.
 */
#define FUSE_USE_VERSION 35

#include <err.h>
#include <fuse_lowlevel.h>
#include <stddef.h>

#define FILE_NODE (FUSE_ROOT_ID + 1)
#define FOR_EVER 1e6

static struct stat attributes(fuse_ino_t node)
{
    mode_t type = node == FUSE_ROOT_ID ? S_IFDIR : S_IFREG;
    return (struct stat){.st_ino = node, .st_mode = type | 0755, .st_nlink = 1};
}

static void null_lookup(fuse_req_t request, fuse_ino_t parent, const char *name)
{
    (void)parent, (void)name;
    fuse_reply_entry(request, &(struct fuse_entry_param){.ino = FILE_NODE,
                                                         .attr = attributes(FILE_NODE),
                                                         .attr_timeout = FOR_EVER,
                                                         .entry_timeout = FOR_EVER});
}

static void null_getattr(fuse_req_t request, fuse_ino_t node, struct fuse_file_info *file)
{
    (void)file;
    struct stat attr = attributes(node);
    fuse_reply_attr(request, &attr, FOR_EVER);
}

static void null_open(fuse_req_t request, fuse_ino_t node, struct fuse_file_info *file)
{
    (void)node;
    file->direct_io = 1;
    fuse_reply_open(request, file);
}

static void null_write(fuse_req_t request, fuse_ino_t node, const char *data, size_t size,
                       off_t offset, struct fuse_file_info *file)
{
    (void)node, (void)data, (void)offset, (void)file;
    fuse_reply_write(request, size);
}

int main(int argc, char **argv)
{
    static const struct fuse_lowlevel_ops operations = {
        .lookup = null_lookup, .getattr = null_getattr, .open = null_open, .write = null_write};
    if (argc != 2)
        errx(2, "usage: nullfs MOUNTPOINT");
    struct fuse_args args = FUSE_ARGS_INIT(1, argv);
    struct fuse_session *session = fuse_session_new(&args, &operations, sizeof operations, NULL);
    if (!session || fuse_session_mount(session, argv[1]))
        return 1;
    int failed = fuse_session_loop(session);
    fuse_session_unmount(session);
    fuse_session_destroy(session);
    fuse_opt_free_args(&args);
    return failed != 0;
}
