/* Open files. One stays open here until what was written through it is committed or lost. */
#pragma once

#include "fs/open_node.h"
#include "fs/operation.h"

/* One open file description. */
struct open_file {
    struct node *node;
    struct cred credentials;
    const struct cred *cred; /* For all its I/O: mapped writes come with none. */
    struct open_state *state;
    struct reader *reader;
    LIST_ENTRY(open_file) link;
    unsigned holds;
    bool kernels; /* One of the holds is the kernel's. */
    struct waiter closing;
    bool writable;
    bool paged;             /* It uses the page cache. */
    bool mappable;          /* It does, or the kernel lets it be mapped all the same. */
    uint32_t pages_version; /* The node's, when it was opened. */
    int write_error;        /* For the next write. */
    int sync_error;         /* For each close, until an fsync has reported it. */
};

struct open_file *open_of(const struct fuse_file_info *info);
unsigned open_rights(int flags);
/* With one hold. Null if memory ran out. */
struct open_file *open_create(struct node *node, const struct cred *cred);
/* Takes the state that the call gave. 0 or an errno value. */
int open_adopt(struct open_file *open, const struct call *call);
/* Finishes the request by giving its open file to the kernel; with `dir`, as created there. */
void open_reply(struct request *request, struct node *dir, struct fuse_file_info *info);
struct open_file *open_hold(struct open_file *open);
void open_release(struct open_file *open);
/* Releases those that the kernel never will. */
void opens_close_all(struct fs *fs);
