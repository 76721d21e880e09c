/* What the files of the adapter share. */
#pragma once

#include "fs/recorder.h"
#include "fuse/compat.h"
#include "fuse/idmap.h"
#include "fuse/mount.h"
#include "fuse/notifier.h"

/* The most that one write brings. The kernel allows no more by default. */
#define REQUEST_DATA_MAX MIB

/* A file in a thread's folder of /proc. The last one stays open until the daemon ends. */
struct proc_file {
    pid_t thread; /* 0 if none is open. */
    int fd;
};

struct receiver {
    char *request;
    const char *write_data; /* That of the write being served, which need not follow its header. */
    size_t expected_length;
    unsigned patience; /* For so many more requests, a large write is expected. */
    nanos served_at;
    bool rapid; /* The latest request was small, and came right after the one before it. */
};

struct kernel_readahead {
    uint64_t initial;
    bool raised;
    struct timer timer;
    struct tuning_listener listener;
};

struct kernel_mount {
    struct kernel kernel;
    struct fs_options options;
    struct fs_parts parts;
    struct loop *loop;
    struct fs *fs;
    struct idmap uids;
    struct idmap gids;

    enum mount_state state;
    struct fuse_session *session;
    dev_t device;
    bool attached; /* The kernel can still be answered. */
    bool may_read_syscalls;
    struct proc_file syscall_file;
    struct proc_file stack_file;
    struct watch watch;
    struct receiver receiver;
    struct kernel_readahead readahead;
    struct notifier notifier;
    struct recorder *recorder;  /* Null unless somebody records... */
    uint64_t recording_through; /* ...through this open directory. */
    LIST_HEAD(, control_answer) control_answers;

    unsigned stop_requests;
    nanos stopped_at;
    struct timer stop_timer;
};

static inline struct kernel_mount *mount_of(struct kernel *kernel)
{
    return CONTAINER_OF(kernel, struct kernel_mount, kernel);
}

static inline fuse_ino_t node_id(const struct kernel_mount *mount, const struct node *node)
{
    return node == fs_root(mount->fs) ? FUSE_ROOT_ID : (uintptr_t)node;
}

/* dispatch.c: all but `init`. */
extern const struct fuse_lowlevel_ops dispatch_operations;

/* receive.c */
/* False if memory ran out. */
bool receiver_init(struct receiver *receiver);
/* Serves one: 0, EAGAIN if there is none, or why the connection has ended. */
int receive_request(struct kernel_mount *mount);

/* kernel_readahead.c */
/* From INIT, which says what the kernel began with. */
void kernel_readahead_start(struct kernel_mount *mount, uint64_t initial);
void kernel_readahead_stop(struct kernel_mount *mount);

/* reply.c */
bool reply_send(struct kernel *kernel, void *request, const struct fs_reply *reply);
size_t reply_entry_size(const char *name, bool plus);

/* control.c */
void control_getxattr(fuse_req_t req, fuse_ino_t ino, const char *name, size_t size);
void control_setxattr(fuse_req_t req, fuse_ino_t ino, const char *name, const char *value,
                      size_t size, int flags);
void control_listxattr(fuse_req_t req, fuse_ino_t ino, size_t size);
void control_removexattr(fuse_req_t req, fuse_ino_t ino, const char *name);
/* Ends the recording, if it belongs to that open directory. */
void control_release(struct kernel_mount *mount, const struct fuse_file_info *info);
void control_ioctl(fuse_req_t req, fuse_ino_t ino, unsigned command, void *argument,
                   struct fuse_file_info *info, unsigned flags, const void *in, size_t in_size,
                   size_t out_size);
/* Before the session ends. */
void control_answer_all(struct kernel_mount *mount);
