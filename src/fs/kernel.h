/* What the filesystem tells the kernel and asks of it. FUSE stands behind it, or a simulation. */
#pragma once

#include <sys/types.h>

#include "backend/call.h"

struct node;
struct open_file;
struct open_directory;

struct kernel_attr {
    struct attr attr; /* Its fileid is the inode number. */
    nanos timeout;
};

/* Once the kernel has taken one, it knows the node until fs_forget. */
struct kernel_entry {
    struct node *node; /* Null in a listing that gives only the name, type and inode number. */
    struct kernel_attr attr;
    nanos timeout;
};

struct kernel_dir_entry {
    const char *name;
    uint64_t position; /* Continues the listing after this entry. */
    struct kernel_entry entry;
};

struct kernel_open {
    struct open_file *file;
    bool uses_pages;
    bool keeps_pages; /* Otherwise the kernel drops those that it has of the file. */
};

enum fs_lock_type { FS_UNLOCKED, FS_SHARED, FS_EXCLUSIVE };

struct fs_lock {
    enum fs_lock_type type;
    struct range range; /* An end of UINT64_MAX is the end of the file, however it grows. */
    uint64_t owner;
    pid_t pid;
};

enum reply_kind {
    REPLY_STATUS,
    REPLY_ATTR,
    REPLY_ENTRY,
    REPLY_OPEN,
    REPLY_CREATED, /* With `entry` and `open`. */
    REPLY_DIRECTORY,
    REPLY_LISTING,
    REPLY_TEXT,
    REPLY_DATA,
    REPLY_WRITTEN,
    REPLY_SPACE,
    REPLY_LOCK,
    REPLY_OFFSET,
    REPLY_XATTR,
};

/* What it points to lasts only for the call. */
struct fs_reply {
    enum reply_kind kind;
    union {
        int error; /* 0 or an errno value. */
        struct kernel_attr attr;
        struct {
            struct kernel_entry entry;
            struct kernel_open open;
        };
        struct open_directory *directory;
        struct {
            const struct kernel_dir_entry *entries; /* None at the end of the directory. */
            size_t count;
            bool plus;
        } listing;
        const char *text;
        struct {
            const struct iovec *pieces; /* Fewer bytes than asked for means end of file. */
            size_t count;
        } data;
        size_t written;
        struct space space;
        struct fs_lock holder;
        uint64_t offset;
        struct {
            const char *bytes; /* Null if only the size was asked for. */
            size_t size;
        } xattr;
    };
};

/* What the kernel can do only once requests of the same file have been answered. */
enum notice_kind {
    NOTICE_DROP_PAGES,  /* It writes back and drops those in `range`. */
    NOTICE_FETCH_ATTRS, /* It asks for the attributes, if `thread` has the file open. */
};

struct notice {
    enum notice_kind kind;
    struct node *node; /* Held by the sender. */
    struct range range;
    nanos issued;
    pid_t thread;
    uint64_t inode_number;
    void (*done)(struct notice *notice); /* From the loop. */

    /* For whoever carries it out. */
    TAILQ_ENTRY(notice) link;
    uint64_t node_id;
};

enum caller_state {
    CALLER_ALIVE,
    CALLER_EXITING, /* Of its own will. It closes its files, and hears no error. */
    CALLER_DYING,   /* By a signal. It cannot end until its request is answered. */
};

struct kernel {
    /* False if the kernel did not take it. */
    bool (*reply)(struct kernel *kernel, void *request, const struct fs_reply *reply);
    /* The room that an entry takes in a listing. */
    size_t (*entry_size)(const char *name, bool plus);

    void (*expire_attrs)(struct kernel *kernel, const struct node *node);
    /* Notices run side by side, so that one which waits holds up no other. */
    void (*notify)(struct kernel *kernel, struct notice *notice);

    enum caller_state (*caller_state)(struct kernel *kernel, pid_t thread);
    /* False only if the thread is certainly not in a call that fails if this name exists. */
    bool (*caller_may_create)(struct kernel *kernel, pid_t thread);
    /* False only if it certainly just asks about the name that it looks up, or is about to make it
     * where the kernel will let it. */
    bool (*caller_needs_name)(struct kernel *kernel, pid_t thread, bool may_make);

    bool maps_direct_files;
    bool drops_refused_entries; /* A refused lookup detaches the entry for all users. */
};
