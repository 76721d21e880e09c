/* What the parts of the NFSv4.1 server share. It has its own numbers for what no client needs. */
#pragma once

#include "compound.h"
#include "nfs/v4/wire/operations.h"

enum {
    ERR4_FBIG = 27,
    ERR4_NOSPC = 28,
    ERR4_NOTEMPTY = 66,
    ERR4_STALE = 70,
    ERR4_LOCKS_HELD = 10037,
};

/* A COMPOUND as it runs. */
struct run {
    struct served_compound *served;
    struct xdr in;
    struct xdr out;
    struct object *current;
    struct object *saved;
};

/* Reads its arguments, and gives its status. The results of a failure are those of DENIED alone. */
typedef uint32_t served_operation(struct run *run);

/* sessions.c */

served_operation serve_exchange_id, serve_create_session, serve_destroy_session,
    serve_reclaim_complete;
/* Reads SEQUENCE's arguments. With 0, `served` has its slot, or else its reply from the cache. */
uint32_t sequence_begin(struct run *run, bool awaited, bool alone);
served_operation serve_sequence;
void sequence_end(const struct served_compound *served);
uint32_t lease_seconds(void);
/* 0 if the client may now reclaim state, or get new state. */
uint32_t grace_status(unsigned client, bool reclaims);
uint64_t client_id_of(unsigned client);

/* state.c */

served_operation serve_open, serve_close, serve_lock, serve_lockt, serve_locku, serve_test_stateid,
    serve_free_stateid;
/* Reads a stateid, and judges it for that access to the current file. */
uint32_t check_io(struct run *run, unsigned access);
/* CLIENTS stands for all. Their locks are left to the caller. */
void states_drop(unsigned client);
void states_revoke(unsigned client);
bool states_revoked(unsigned client);
bool states_remain(unsigned client);

/* objects.c */

served_operation serve_putfh, serve_putrootfh, serve_getfh, serve_savefh, serve_getattr,
    serve_verify, serve_access, serve_setattr, serve_read, serve_write, serve_commit, serve_lookup,
    serve_create, serve_remove, serve_rename, serve_link, serve_readdir;
struct server_call call_in(const struct run *run, enum proc proc);
struct new_attr read_new_attr(struct xdr *in);
/* Reads a name, makes it in the current directory, and goes there. */
uint32_t create_current(struct run *run, enum proc proc, uint64_t verifier);
void write_change(struct xdr *out, uint64_t before, const struct object *dir);
