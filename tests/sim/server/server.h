/* A server that keeps the promises of NFS and NLM, and no more. It remembers its past. */
#pragma once

#include "../sim.h"
#include "backend/call.h"
#include "lock/table.h"

enum { NAME_BYTES = 32, PATH_BYTES = 64, LISTED_MAX = 8 };

struct image {
    uint64_t size;
    char *bytes; /* FILE_BYTES_MAX of them, zero beyond `size`. */
};

/* A file or directory. Its place is reused once it has no link. */
struct object {
    struct attr attr;
    struct image memory;
    struct image disk;
    nanos tick;            /* Of its times, or 0 if each change has a time of its own. */
    uint64_t refusal_odds; /* Unless 0, one WRITE in this many gets ENOSPC. */
    uint64_t create_verifier;
    struct lock_table locks;
    char path[PATH_BYTES]; /* Of a directory, with a slash at its end. The root's is empty. */
};

struct server_call {
    unsigned client;
    enum proc proc;
    struct call call; /* The plain arguments, and the results. Its pointers are stale. */
    nanos submitted;
    uint32_t uid;
    uint64_t create_verifier;
    bool reclaim;
    struct handle handle;
    struct handle to_dir;
    char name[NAME_BYTES];
    char to_name[NAME_BYTES];
};

struct listed {
    struct dir_entry entry;
    char name[NAME_BYTES];
};

/* server.c */

void server_start(void);
/* Returns the outcome. `data` is that of a READ or WRITE, or has room for a listing. */
int server_execute(struct server_call *sent, void *data);
/* Any part of what was not yet stable is lost, with the locks, and the verifier changes. */
void server_crash(void);

/* files.c */

void files_start(void);
/* With one link. */
struct object *object_create(mode_t type, uint32_t uid);
struct handle object_handle(const struct object *object);
/* Null if it is gone. */
struct object *object_by_number(uint64_t fileid);
struct object *object_by_handle(const struct handle *handle);
/* The objects in turn: null gives the first, and follows the last. */
struct object *object_next(struct object *object);
/* Gives it contents behind the clients' backs. */
void object_preset(struct object *file, const char *data, uint64_t length);
nanos draw_tick(void);
void object_touch(struct object *object, bool modified);
/* Whether to leave out something that a reply may lack. */
bool server_is_capricious(void);
int files_execute(struct server_call *sent, struct object *object, char *data);
void files_crash(void);

/* directories.c */

void directories_start(void);
struct object *server_root(void);
/* Makes a name behind the clients' backs. */
struct object *server_make(struct object *dir, const char *name, mode_t type);
/* The path of any name that begins so, or null. */
const char *server_find_prefix(const char *prefix);
int directories_execute(struct server_call *sent, struct object *dir, struct listed *listed);

/* history.c */

#define ANY_OBJECT UINT64_MAX

/* From then on, `path` led to that object. */
struct name_event {
    char path[PATH_BYTES];
    uint64_t fileid; /* 0 for none. */
    nanos at;
    unsigned client;
    nanos submitted; /* The call that did it. */
};

void history_start(void);
void history_record(const struct name_event *event);
/* Whether the path has led to `fileid`, which may be 0 or ANY_OBJECT, at some time since then. */
bool history_shows(const char *path, uint64_t fileid, nanos since);
/* The first change of the path since then by that client, or by any if it is CLIENTS. Or null. */
const struct name_event *history_change(const char *path, unsigned client, nanos since);
/* Whether the path lost that object to a call which was made before it had it. */
bool history_removed_by_late_call(const char *path, uint64_t fileid);

/* locks.c */

static inline uint64_t lock_owner(unsigned client, uint32_t number)
{
    return (uint64_t)client << 32 | number;
}

void locks_start(void);
int locks_execute(struct server_call *sent, struct object *object);
void locks_crash(void);
/* For an NFSv4 reclaim, which may come from a new owner: drops the lost lock that it stands for. */
void locks_pass_on(struct object *object, unsigned client, const struct lock_request *reclaimed);
void locks_forfeit(unsigned client);
void locks_end_grace(void);
/* NFSv4 tells a client of a lost lock before it takes another WRITE from it. */
void locks_check_write(const struct server_call *sent, const struct object *file);
/* Whether a lock has been taken from its holder, or left unreclaimed at the end of a grace period.
 */
bool server_forfeited_lock(void);
/* Whether it has ended the client's lease or revoked its state, even just after its last UNLOCK. */
bool server_ended_state(unsigned client);
bool server_has_locks(void);
/* Only reclaims are granted then. */
bool server_in_grace(void);
