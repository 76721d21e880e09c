/*
 * A kernel that does as Linux's FUSE does, and trusts what it is told for as long as it is told to.
 *
 * The system calls are for threads. They return a negative errno value on failure. Once a thread
 * has been killed, all but sys_close give -EINTR.
 */
#pragma once

#include <fcntl.h>

#include "fs/fs.h"
#include "thread.h"

/* No file may be longer. */
enum { PAGES_MAX = 64 };

struct fake_kernel {
    struct kernel kernel;
    struct fs *fs; /* Null once the connection has ended. */
    struct cred cred;
    uint64_t page_size;
    bool checks_mtime; /* FUSE_CAP_AUTO_INVAL_DATA. */
    bool lists_plus;
    bool old;         /* Like 6.1, it leaves cached pages alone at a write that passes them by. */
    bool shows_calls; /* The filesystem can see which system call a thread is in. */

    struct inode *root;
    LIST_HEAD(, inode) inodes;
    uint64_t attr_version;
    nanos last_delivery;
    unsigned notices;    /* Unfinished. */
    unsigned background; /* FORGETs and RELEASEs that are under way. */
};

/* The settings above are the caller's to fill in, and `fs` is null until fake_kernel_mount. */
void fake_kernel_init(struct fake_kernel *kernel);
void fake_kernel_mount(struct fake_kernel *kernel, struct fs *fs);
/* Drops one entry, or the pages of one file, as for want of memory. */
void fake_kernel_shrink(struct fake_kernel *kernel);
/* How often the filesystem has given it the node. */
uint64_t fake_kernel_lookups(const struct fake_kernel *kernel, const struct node *node);
/* Once the connection has ended and no file is open. */
void fake_kernel_destroy(struct fake_kernel *kernel);

/* A signal, fatal or not. */
void thread_signal(struct thread *thread, bool fatal);

/* One open file description. */
struct file {
    struct inode *inode;
    struct open_file *open;
    int flags;
    bool paged;
    pid_t opener;
    uint64_t fileid;
    uint64_t position; /* Where its last write ended. */
};

int sys_open(struct fake_kernel *kernel, const char *path, int flags, struct file **file);
int sys_close(struct file *file);
int sys_stat(struct fake_kernel *kernel, const char *path, struct attr *attr);
int sys_mkdir(struct fake_kernel *kernel, const char *path);
int sys_link(struct fake_kernel *kernel, const char *path, const char *new_path);
int sys_remove(struct fake_kernel *kernel, const char *path, mode_t type);
/* Within one directory. */
int sys_rename(struct fake_kernel *kernel, const char *path, const char *new_path);
int sys_list(struct fake_kernel *kernel, const char *path,
             void (*each)(void *context, const char *name), void *context);

int sys_fstat(struct file *file, struct attr *attr);
int sys_ftruncate(struct file *file, uint64_t size);
int sys_set_mtime(struct file *file, nanos mtime);
int sys_fsync(struct file *file);
/* These give the number of bytes. With O_APPEND, a write ignores `offset`. */
int sys_read(struct file *file, uint64_t offset, char *data, uint64_t length);
int sys_write(struct file *file, uint64_t offset, const char *data, uint64_t length);
/* Through a shared mapping of a file that is `paged`. They stop at the size the kernel believes. */
int sys_load(struct file *file, uint64_t offset, char *data, uint64_t length);
int sys_store(struct file *file, uint64_t offset, const char *data, uint64_t length);

int sys_flock(struct file *file, enum fs_lock_type type, bool blocking);
int sys_setlk(struct file *file, enum fs_lock_type type, struct range range, bool blocking);
