/* What the parts of the kernel share. Errors are positive here. */
#pragma once

#include "linux.h"

enum { LISTING_ROOM = 6, ENTRY_NAME_BYTES = 32 };

/* request.c */

struct request {
    struct fs_caller caller;
    struct fake_kernel *kernel;
    uint64_t attr_version; /* The kernel's, when it was made. */
    char *data;            /* Room for the bytes of a READ, or the names of a listing. */
    struct kernel_dir_entry *entries;
    bool in_background; /* It does not hold up the death of its thread. */

    struct thread *thread;
    const char *call;
    nanos sent;
    bool answered;
    int error;
    struct fs_reply reply;
    size_t count; /* Of bytes read. */
};

struct request request_for(struct fake_kernel *kernel);
/* Waits until the filesystem has read all earlier requests. False if it never will. */
bool request_travel(struct fake_kernel *kernel);
bool request_begin(struct request *request, const char *call);
int request_await(struct request *request);
/* Sends the request to that function of fs.h, and gives the error in the answer. */
#define ASK(request, function, ...)                                                                \
    (request_begin(request, #function)                                                             \
         ? (function(&(request)->caller, __VA_ARGS__), request_await(request))                     \
         : ENOTCONN)
void requests_init(struct fake_kernel *kernel);

/* inode.c */

/* One bit for each page. */
typedef uint64_t page_set;

struct inode {
    LIST_ENTRY(inode) link;
    struct fake_kernel *kernel;
    struct node *node;
    uint64_t lookups;
    unsigned references;
    struct rwlock lock;

    struct attr attr; /* But for its size. */
    uint64_t size;
    nanos attrs_expire;
    uint64_t attr_version;
    bool size_unstable;

    LIST_HEAD(, dentry) entries;

    char *bytes;
    page_set valid;
    page_set dirty;
    page_set busy; /* A request is reading or writing them. */
    struct condition unbusied;
    struct file *mapper; /* Through which the dirty pages are written back. */
};

struct dentry {
    LIST_ENTRY(dentry) link;
    char name[ENTRY_NAME_BYTES];
    struct inode *inode; /* Held. */
    nanos expires;
};

struct inode *inode_find(const struct fake_kernel *kernel, const struct node *node);
/* Takes in an entry from the reply to a request of that version, or 0. Holds the inode. */
struct inode *inode_obtain(struct fake_kernel *kernel, const struct kernel_entry *entry,
                           uint64_t attr_version);
struct inode *inode_hold(struct inode *inode);
void inode_release(struct inode *inode);
/* Replies to the requests that were made before now will not be kept. */
void inode_note_change(struct inode *inode);
void inode_set_attr(struct inode *inode, const struct kernel_attr *attr, uint64_t attr_version);
/* `file` and `told` may be null. */
int inode_getattr(struct inode *inode, struct file *file, struct attr *told);
int inode_stat(struct inode *inode, struct attr *attr);
int inode_truncate(struct inode *inode, struct file *file, uint64_t size);

struct dentry *dentry_find(const struct inode *dir, const char *name);
void dentry_set(struct inode *dir, const char *name, struct inode *inode, nanos timeout);
void dentry_drop(struct inode *dir, const char *name);

/* pages.c */

page_set pages_of(const struct inode *inode, struct range range);
void pages_await(struct inode *inode, page_set pages);
void pages_unbusy(struct inode *inode, page_set pages);
void pages_write_back(struct inode *inode, page_set pages);
/* Waits for them, writes them back and drops them. */
void pages_drop(struct inode *inode, page_set pages);
/* Reads what is missing of the range, as far as the file goes, and some more. */
int pages_fill(struct file *file, struct range range);
/* Zeroes and forgets what lies past the size. */
void pages_truncate(struct inode *inode);

/* io.c */

/* Takes in the reply to an open. */
struct file *file_open(struct inode *inode, const struct kernel_open *open, int flags);
/* The last reference to it has gone. */
void file_put(struct file *file);
