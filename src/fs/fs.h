/*
 * The filesystem's operations. Each that takes a caller answers it exactly once, through the
 * kernel's `reply`, and may do so before it returns. Flags and modes are those of the system calls.
 */
#pragma once

#include "backend/backend.h"
#include "base/timer.h"
#include "fs/kernel.h"
#include "fs/options.h"
#include "settings/live.h"
#include "stats/counters.h"

/* What the filesystem stands on. All of it outlives the filesystem. */
struct fs_parts {
    struct timers *timers;
    struct backend *backend;
    struct tuning *tuning;
    struct stats *stats;
};

struct fs;

/* Null if memory ran out. */
struct fs *fs_start(const struct fs_options *options, const struct fs_parts *parts,
                    struct kernel *kernel, const struct handle *root, const struct attr *root_attr);
struct node *fs_root(const struct fs *fs);
struct cache *fs_cache(const struct fs *fs);
void fs_drop_data(struct fs *fs);
/* Gives the time at which the kernel will have let go of the names that it has now. */
nanos fs_drop_metadata(struct fs *fs);
/* The busiest files and threads. */
void fs_print_activity(struct fs *fs, FILE *out);

/* Whether a request is unanswered that the kernel cannot have made in the background. */
bool fs_has_waiting_process(const struct fs *fs);
/* Whether the kernel would make the notice wait for a read that is older than it. */
bool fs_notice_would_wait(const struct notice *notice);

/* A mount ends by these steps, in this order. */

/* Has the kernel write back mapped pages, and holds no writer back any more. */
void fs_stop(struct fs *fs);
/* Answers all that wait with ENOTCONN. */
void fs_abandon_callers(struct fs *fs);
/* Nothing more comes from the kernel or goes to it, and no notice is unfinished. Written data is
 * delivered, and what is left of our own work gets a short while. */
void fs_detach(struct fs *fs);
bool fs_finished(const struct fs *fs);
/* False if written data was lost and no application was told; the log names the files. */
bool fs_destroy(struct fs *fs);

struct fs_caller {
    void *request;    /* For `reply`. */
    pid_t thread;     /* 0 if it is out of sight. */
    struct cred cred; /* Unused where an open file or directory is given: that has its own. */
};

void fs_lookup(const struct fs_caller *caller, struct node *dir, const char *name);
void fs_forget(struct node *node, uint64_t lookups);
/* With `open`, the kernel asks for its own purposes, and shows an application at most the size. */
void fs_getattr(const struct fs_caller *caller, struct node *node, struct open_file *open);
/* `open` is that of an ftruncate, or null. */
void fs_setattr(const struct fs_caller *caller, struct node *node, struct open_file *open,
                const struct new_attr *set);
void fs_readlink(const struct fs_caller *caller, struct node *node);
void fs_access(const struct fs_caller *caller, struct node *node, int mask);
void fs_statfs(const struct fs_caller *caller, struct node *node);

void fs_create(const struct fs_caller *caller, struct node *dir, const char *name, mode_t mode,
               int flags);
void fs_mknod(const struct fs_caller *caller, struct node *dir, const char *name, mode_t mode,
              dev_t rdev);
void fs_mkdir(const struct fs_caller *caller, struct node *dir, const char *name, mode_t mode);
void fs_symlink(const struct fs_caller *caller, struct node *dir, const char *name,
                const char *text);
void fs_link(const struct fs_caller *caller, struct node *dir, const char *name, struct node *node);
void fs_unlink(const struct fs_caller *caller, struct node *dir, const char *name);
void fs_rmdir(const struct fs_caller *caller, struct node *dir, const char *name);
void fs_rename(const struct fs_caller *caller, struct node *dir, const char *name,
               struct node *to_dir, const char *to_name);

/* Among the flags of an open by execve: the kernel's __FMODE_EXEC. */
enum { OPEN_FOR_EXEC = 0x20 };

void fs_open(const struct fs_caller *caller, struct node *node, int flags);
void fs_release(struct open_file *open);
void fs_read(const struct fs_caller *caller, struct open_file *open, struct range range, int flags);

struct fs_write {
    struct range range;
    const char *data; /* Needed only during the call. */
    int flags;
    bool mapped; /* The kernel is writing a mapped page back. */
};

void fs_write(const struct fs_caller *caller, struct open_file *open, const struct fs_write *write);
/* At each close of a descriptor. */
void fs_flush(const struct fs_caller *caller, struct open_file *open, uint64_t lock_owner);
void fs_fsync(const struct fs_caller *caller, struct open_file *open);

/* Whether the protocol has the operations from here to fs_removexattr. */
bool fs_has_extensions(const struct fs *fs);
void fs_fallocate(const struct fs_caller *caller, struct open_file *open, int mode,
                  struct range range);
/* To the next hole, or the next data. */
void fs_seek(const struct fs_caller *caller, struct open_file *open, uint64_t offset, bool hole);
/* It may copy less. After EOPNOTSUPP or EXDEV, the kernel copies by reading and writing. */
void fs_copy(const struct fs_caller *caller, struct open_file *source, uint64_t source_offset,
             struct open_file *open, struct range range);

/* False if the server is known not to keep that attribute of the node, or with a null name any. The
 * next four are only for when it is true. A `room` of 0 asks for the size. */
bool fs_may_keep_xattr(const struct node *node, const char *name);
void fs_getxattr(const struct fs_caller *caller, struct node *node, const char *name, size_t room);
void fs_listxattr(const struct fs_caller *caller, struct node *node, size_t room);
void fs_setxattr(const struct fs_caller *caller, struct node *node, const char *name,
                 const char *value, size_t size, int flags);
void fs_removexattr(const struct fs_caller *caller, struct node *node, const char *name);

void fs_opendir(const struct fs_caller *caller, struct node *dir);
/* `room` is in the units of the kernel's `entry_size`. */
void fs_readdir(const struct fs_caller *caller, struct open_directory *directory, uint64_t position,
                size_t room, bool plus);
void fs_releasedir(struct open_directory *directory);

void fs_getlk(const struct fs_caller *caller, struct open_file *open, const struct fs_lock *lock);
void fs_setlk(const struct fs_caller *caller, struct open_file *open, const struct fs_lock *lock,
              bool blocking);
void fs_flock(const struct fs_caller *caller, struct open_file *open, const struct fs_lock *lock,
              bool blocking);
/* A signal has come for the caller of `request`, which ends a wait for a lock. It answers nobody
 * before it returns. */
void fs_interrupt(struct fs *fs, const void *request);
