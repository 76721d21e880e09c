/* NFSv4's attributes: a bitmap, and then the values of those that it names. */
#pragma once

#include "nfs/v4/wire/compound.h"

enum attribute4 {
    ATTR4_TYPE = 1,
    ATTR4_CHANGE = 3,
    ATTR4_SIZE = 4,
    ATTR4_FSID = 8,
    ATTR4_LEASE_TIME = 10,
    ATTR4_RDATTR_ERROR = 11,
    ATTR4_FILEHANDLE = 19,
    ATTR4_FILEID = 20,
    ATTR4_FILES_AVAIL = 21,
    ATTR4_FILES_FREE = 22,
    ATTR4_FILES_TOTAL = 23,
    ATTR4_FS_LOCATIONS = 24,
    ATTR4_MAXFILESIZE = 27,
    ATTR4_MAXNAME = 29,
    ATTR4_MAXREAD = 30,
    ATTR4_MAXWRITE = 31,
    ATTR4_MODE = 33,
    ATTR4_NUMLINKS = 35,
    ATTR4_OWNER = 36,
    ATTR4_OWNER_GROUP = 37,
    ATTR4_RAWDEV = 41,
    ATTR4_SPACE_AVAIL = 42,
    ATTR4_SPACE_FREE = 43,
    ATTR4_SPACE_TOTAL = 44,
    ATTR4_SPACE_USED = 45,
    ATTR4_TIME_ACCESS = 47,
    ATTR4_TIME_ACCESS_SET = 48,
    ATTR4_TIME_METADATA = 52,
    ATTR4_TIME_MODIFY = 53,
    ATTR4_TIME_MODIFY_SET = 54,
    ATTR4_MOUNTED_ON_FILEID = 55,
};

#define ATTR4(name) (UINT64_C(1) << ATTR4_##name)

/* A struct attr means nothing without these. A server may lack the others. */
#define ATTRS_ESSENTIAL (ATTR4(TYPE) | ATTR4(CHANGE) | ATTR4(SIZE))
#define ATTRS_OF_OBJECT                                                                            \
    (ATTRS_ESSENTIAL | ATTR4(FSID) | ATTR4(FILEID) | ATTR4(MODE) | ATTR4(NUMLINKS) |               \
     ATTR4(OWNER) | ATTR4(OWNER_GROUP) | ATTR4(RAWDEV) | ATTR4(SPACE_USED) | ATTR4(TIME_ACCESS) |  \
     ATTR4(TIME_METADATA) | ATTR4(TIME_MODIFY))
#define ATTRS_OF_SPACE                                                                             \
    (ATTR4(FILES_AVAIL) | ATTR4(FILES_FREE) | ATTR4(FILES_TOTAL) | ATTR4(SPACE_AVAIL) |            \
     ATTR4(SPACE_FREE) | ATTR4(SPACE_TOTAL))
#define ATTRS_OF_LIMITS                                                                            \
    (ATTR4(LEASE_TIME) | ATTR4(MAXFILESIZE) | ATTR4(MAXNAME) | ATTR4(MAXREAD) | ATTR4(MAXWRITE))

/* 0 where the server states none. */
struct limits4 {
    uint32_t lease_seconds;
    uint32_t name_max;
    uint64_t file_size_max;
    uint64_t read_max;
    uint64_t write_max;
};

/* Where a filesystem really is, as host:/path. Empty if the server does not say. */
struct referral {
    char text[256];
};

/* What to ask for, and where the values go. Only the places of what is asked must be set. */
struct attr_places {
    uint64_t asked;
    struct attr *attr; /* It must stay where it is until the compound's owners are mapped. */
    struct handle *handle;
    struct space *space;
    struct limits4 *limits;
    struct referral *referral;
};

void put_bitmap(struct xdr *xdr, uint64_t attributes);
void skip_bitmap(struct xdr *xdr);
/* Returns those that were there. */
uint64_t get_attributes(struct xdr *xdr, struct compound *compound,
                        const struct attr_places *places);

/* The names to send in place of the numbers in a struct new_attr. Null sends the number. */
struct owner_names {
    const char *user;
    const char *group;
};
void put_new_attr(struct xdr *xdr, const struct new_attr *set, struct owner_names names);

void get_handle(struct xdr *xdr, struct handle *handle);
/* 0 for a mode without a type that NFS knows. */
uint32_t type_of_mode(mode_t mode);
