/* The numbers of NFSv4.1 (RFC 8881) that libnfs's headers lack in some version, or name as we do.
 */
#pragma once

#include <string.h>

#include "base/util.h"

enum { MINOR_LOWEST = 1, MINOR_HIGHEST = 2 };

enum opcode4 {
    OP4_ACCESS = 3,
    OP4_CLOSE = 4,
    OP4_COMMIT = 5,
    OP4_CREATE = 6,
    OP4_GETATTR = 9,
    OP4_GETFH = 10,
    OP4_LINK = 11,
    OP4_LOCK = 12,
    OP4_LOCKT = 13,
    OP4_LOCKU = 14,
    OP4_LOOKUP = 15,
    OP4_OPEN = 18,
    OP4_PUTFH = 22,
    OP4_PUTROOTFH = 24,
    OP4_READ = 25,
    OP4_READDIR = 26,
    OP4_READLINK = 27,
    OP4_REMOVE = 28,
    OP4_RENAME = 29,
    OP4_SAVEFH = 32,
    OP4_SETATTR = 34,
    OP4_VERIFY = 37,
    OP4_WRITE = 38,
    OP4_EXCHANGE_ID = 42,
    OP4_CREATE_SESSION = 43,
    OP4_DESTROY_SESSION = 44,
    OP4_FREE_STATEID = 45,
    OP4_SEQUENCE = 53,
    OP4_TEST_STATEID = 55,
    OP4_DESTROY_CLIENTID = 57,
    OP4_RECLAIM_COMPLETE = 58,
    OP4_ALLOCATE = 59, /* From here on, NFSv4.2's (RFC 7862 and 8276). */
    OP4_COPY = 60,
    OP4_DEALLOCATE = 62,
    OP4_SEEK = 69,
    OP4_GETXATTR = 72,
    OP4_SETXATTR = 73,
    OP4_LISTXATTRS = 74,
    OP4_REMOVEXATTR = 75,
    OP4_ILLEGAL = 10044,
};

/* Those below 10009 are NFSv3's too. */
enum status4 {
    ERR4_NOENT = 2,
    ERR4_EXIST = 17,
    ERR4_INVAL = 22,
    ERR4_NOTSUPP = 10004,
    ERR4_SERVERFAULT = 10006,
    ERR4_DELAY = 10008,
    ERR4_DENIED = 10010,
    ERR4_EXPIRED = 10011,
    ERR4_LOCKED = 10012,
    ERR4_GRACE = 10013,
    ERR4_FHEXPIRED = 10014,
    ERR4_SHARE_DENIED = 10015,
    ERR4_WRONGSEC = 10016,
    ERR4_RESOURCE = 10018,
    ERR4_MOVED = 10019,
    ERR4_MINOR_VERS_MISMATCH = 10021,
    ERR4_STALE_CLIENTID = 10022,
    ERR4_STALE_STATEID = 10023,
    ERR4_OLD_STATEID = 10024,
    ERR4_BAD_STATEID = 10025,
    ERR4_NOT_SAME = 10027,
    ERR4_SYMLINK = 10029,
    ERR4_ATTRNOTSUPP = 10032,
    ERR4_NO_GRACE = 10033,
    ERR4_OPENMODE = 10038,
    ERR4_BADOWNER = 10039,
    ERR4_BADCHAR = 10040,
    ERR4_BADNAME = 10041,
    ERR4_OP_ILLEGAL = 10044,
    ERR4_DEADLOCK = 10045,
    ERR4_FILE_OPEN = 10046,
    ERR4_ADMIN_REVOKED = 10047,
    ERR4_BADSESSION = 10052,
    ERR4_BADSLOT = 10053,
    ERR4_COMPLETE_ALREADY = 10054,
    ERR4_CONN_NOT_BOUND_TO_SESSION = 10055,
    ERR4_SEQ_MISORDERED = 10063,
    ERR4_RETRY_UNCACHED_REP = 10068,
    ERR4_CLIENTID_BUSY = 10074,
    ERR4_SEQ_FALSE_RETRY = 10076,
    ERR4_BAD_HIGH_SLOT = 10077,
    ERR4_DEADSESSION = 10078,
    ERR4_WRONG_TYPE = 10083,
    ERR4_OFFLOAD_DENIED = 10091,
    ERR4_OFFLOAD_NO_REQS = 10094,
    ERR4_NOXATTR = 10095,
    ERR4_XATTR2BIG = 10096,
};

/* In SEQUENCE's reply. The others are about the back channel, which we never offer. */
enum sequence_flag {
    SEQUENCE_EXPIRED_ALL = 1 << 3,
    SEQUENCE_EXPIRED_SOME = 1 << 4,
    SEQUENCE_ADMIN_REVOKED = 1 << 5,
    SEQUENCE_RECLAIM_NEEDED = 1 << 8,
};

enum file_type4 {
    TYPE4_REG = 1,
    TYPE4_DIR,
    TYPE4_BLK,
    TYPE4_CHR,
    TYPE4_LNK,
    TYPE4_SOCK,
    TYPE4_FIFO
};

enum share_access { SHARE_READ = 1, SHARE_WRITE = 2 };

/*
 * A stateid without its sequence number. We always send 0 for that, which means the latest, so the
 * order of replies never matters. All zero is the anonymous stateid, which stands for no open.
 */
struct stateid {
    uint8_t other[12];
};

static inline bool stateid_equal(const struct stateid *a, const struct stateid *b)
{
    return memcmp(a->other, b->other, sizeof a->other) == 0;
}

static inline bool stateid_anonymous(const struct stateid *stateid)
{
    return stateid_equal(stateid, &(struct stateid){{0}});
}

struct session_id {
    uint8_t bytes[16];
};
