/* What a server says about an object, and what it can be asked to change. */
#pragma once

#include <sys/stat.h>

#include "base/cred.h"
#include "base/units.h"

/* Times count from 1970 on the server's clock. */
struct attr {
    mode_t mode; /* With the type. */
    uint32_t nlink;
    uint32_t uid;
    uint32_t gid;
    uint64_t size; /* At most INT64_MAX. */
    uint64_t used;
    uint64_t fsid;   /* Tells the filesystems under one export apart. */
    uint64_t fileid; /* Unique within that filesystem. */
    uint64_t change; /* Grows when the object changes. Before NFSv4 it is the ctime. */
    dev_t rdev;
    nanos atime;
    nanos mtime;
    nanos ctime;
};

/* What a reply said about one object, on failure too. The server may leave out either half. */
struct change_info {
    bool has_before;
    bool has_after;
    bool has_loose_before;  /* In its place: the server does not rule out a change in between. */
    uint64_t change_before; /* Just before this call changed the object. */
    struct attr after;
};

enum set_field {
    SET_MODE = 1 << 0,
    SET_UID = 1 << 1,
    SET_GID = 1 << 2,
    SET_SIZE = 1 << 3,
    SET_ATIME = 1 << 4,
    SET_MTIME = 1 << 5,
    SET_ATIME_NOW = 1 << 6, /* By the server's clock; not together with SET_ATIME. */
    SET_MTIME_NOW = 1 << 7,
};

struct new_attr {
    unsigned fields; /* enum set_field */
    mode_t mode;
    uint32_t uid;
    uint32_t gid;
    uint64_t size;
    nanos atime; /* The backend clamps times to what the protocol can say. */
    nanos mtime;
};

/* Both are for changes of the mode and the times alone. */
void new_attr_merge(struct new_attr *set, const struct new_attr *later);
void new_attr_apply(struct attr *attr, const struct new_attr *set);

/* The values are NFSv3's. ACCESS asks for all of them. */
enum right {
    RIGHT_READ = 1 << 0,
    RIGHT_LOOKUP = 1 << 1,
    RIGHT_MODIFY = 1 << 2,
    RIGHT_EXTEND = 1 << 3,
    RIGHT_DELETE = 1 << 4,
    RIGHT_EXECUTE = 1 << 5,
};

/* A guess from the mode, which knows nothing of squashing. The server still checks each call. */
unsigned rights_by_mode(const struct cred *cred, const struct attr *attr);
