/*
 * The operations, each with the type of its step's data. Those on files and names find the rest of
 * their arguments in the compound's backend call, and leave their results there.
 */
#pragma once

#include "nfs/v4/wire/attributes.h"

/* files.c */

extern const struct operation4 op4_putrootfh;
extern const struct operation4 op4_putfh; /* struct handle */
extern const struct operation4 op4_getfh; /* struct handle */
extern const struct operation4 op4_savefh;
extern const struct operation4 op4_getattr;    /* struct attr_places */
extern const struct operation4 op4_describe;   /* struct change_info: a GETATTR for its `after`. */
extern const struct operation4 op4_verify_dir; /* Fails with ERR4_NOT_SAME on anything else. */
extern const struct operation4 op4_lookup;
extern const struct operation4 op4_access;
extern const struct operation4 op4_readlink;
extern const struct operation4 op4_read;  /* struct stateid */
extern const struct operation4 op4_write; /* struct stateid */
extern const struct operation4 op4_commit;

struct setattr4 {
    struct stateid stateid;
    struct owner_names names;
};
extern const struct operation4 op4_setattr;

/* A directory's change attribute around an operation. */
struct directory_change {
    bool atomic; /* Nobody else changed it in between. */
    uint64_t before;
    uint64_t after;
};
extern const struct operation4 op4_create; /* struct directory_change */
extern const struct operation4 op4_remove; /* The same. */
extern const struct operation4 op4_link;   /* The same. */
extern const struct operation4 op4_rename; /* Two of them. */

void put_stateid(struct xdr *xdr, const struct stateid *stateid);
void get_stateid(struct xdr *xdr, struct stateid *stateid);
void get_directory_change(struct xdr *xdr, struct directory_change *change);

/* listing.c */

/* Its data is the most bytes to ask for, a uint32_t. It adds "." and "..", with a fileid of 0. */
extern const struct operation4 op4_readdir;

/* state.c */

/* An open owner or a lock owner. */
struct state_owner {
    uint64_t client_id;
    uint64_t number;
};

enum open_how { OPEN_BY_HANDLE, OPEN_RECLAIM, OPEN_GUARDED, OPEN_EXCLUSIVE };

struct open_arguments {
    struct state_owner owner;
    unsigned access; /* enum share_access */
    enum open_how how;
    uint64_t verifier;

    bool opened;
    struct stateid stateid;
    struct directory_change change;
};
extern const struct operation4 op4_open;
extern const struct operation4 op4_close; /* struct stateid */

struct lock_arguments {
    struct state_owner owner;
    bool first; /* The owner has no stateid yet, so `stateid` is that of the open. */
    bool reclaim;
    struct stateid stateid;
    struct stateid granted;
};
extern const struct operation4 op4_lock;
extern const struct operation4 op4_lockt;
extern const struct operation4 op4_locku;

struct stateid_test {
    struct stateid stateid;
    uint32_t status;
};
extern const struct operation4 op4_test_stateid;
extern const struct operation4 op4_free_stateid; /* struct stateid */
extern const struct operation4 op4_reclaim_complete;

/* sessions.c */

struct exchange_id {
    const char *name;
    uint64_t verifier;

    uint64_t client_id;
    uint32_t sequence;
    bool confirmed; /* The server knew this client already. */
};
extern const struct operation4 op4_exchange_id;
extern const struct operation4 op4_destroy_clientid; /* uint64_t */

/* The sizes count whole RPC messages. */
struct channel_limits {
    uint32_t request_bytes;
    uint32_t reply_bytes;
    uint32_t cached_reply_bytes;
    uint32_t operations;
    uint32_t slots;
};

struct create_session {
    uint64_t client_id;
    uint32_t sequence;
    struct channel_limits asked;

    struct session_id id;
    struct channel_limits granted;
};
extern const struct operation4 op4_create_session;
extern const struct operation4 op4_destroy_session; /* struct session_id */

struct sequence4 {
    struct session_id session;
    uint32_t number;
    uint32_t slot;
    uint32_t highest_used;
    bool cache;

    uint32_t highest_allowed;
    uint32_t highest_wanted;
    uint32_t flags; /* enum sequence_flag */
};
extern const struct operation4 op4_sequence;
