/*
 * Processes on two mounts, and what doc/semantics.md promises them.
 *
 * A process runs one job after another. A job checks each result itself, and returns early, having
 * closed its files, once its process is killed.
 */
#pragma once

#include "../kernel/linux.h"
#include "../server/v4/compound.h"
#include "nfs/nlm/client.h"

/* mount.c */

struct sim_mount {
    unsigned index;
    struct fake_kernel kernel;
    struct fs *fs;
    struct fs_options options;
    struct tuning tuning;
    struct stats stats;

    struct backend backend;
    struct nfs_server server;
    struct nfs_client client;
    struct nlm_client locks;
    struct backend *v4; /* In place of those three. */
    struct backend_events events;
    struct backend_events *listener;
    struct timer shortage;
    bool lost_lock; /* By its own account. */
};

void mount_start(struct sim_mount *mount, unsigned index, bool datagrams);
void mount_retune(struct sim_mount *mount);
/* For a while, as if a crowd of other writers had overdrawn the cache. */
void mount_run_short(struct sim_mount *mount);
/* Whether a SETATTR is under way, which a killed caller may have left behind. */
bool mount_is_truncating(const struct sim_mount *mount);
/* While no request is under way. */
void mount_check_lookups(const struct sim_mount *mount);
/* For a thread. Returns once the filesystem has finished. `gives_up` is a second signal. */
void mount_stop(struct sim_mount *mount, bool gives_up);
/* Checks that nothing is left. False if a loss went untold. */
bool mount_destroy(struct sim_mount *mount);

/* scenario.c */

struct process {
    struct sim_mount *mount;
    struct fake_kernel *kernel;
    unsigned index; /* Within its mount. */
    struct thread *thread;
    bool mortal;
    char *buffer; /* Of `extent` bytes. */
};

extern struct sim_mount mounts[CLIENTS];
extern uint64_t page_size;
extern uint64_t extent; /* No file grows longer. */
extern bool keeps_cto;  /* Otherwise no job relies on it. */
extern bool server_has_crashed;
/* The mounts are stopped under their processes, whose calls may then fail in any way. */
extern bool halted;

/* True if the call succeeded. Only a killed process may see it fail. */
bool succeeded(int result, const char *call, const char *path);
void think(void);

/* documents.c: files that have one writer at a time, and whose every byte is known. */

void documents_start(struct object *dir);
void use_document_in_turn(struct process *process);
void use_document_under_lock(struct process *process);
void watch_document(struct process *process);
/* Whether a lock has been lost, after which nothing is promised of the files under locks. */
bool locks_are_in_doubt(void);
void documents_check_disk(void);

/* names.c */

void names_start(struct object *dir);
void take_lock_file(struct process *process);
void replace_by_rename(struct process *process);
void open_replaced(struct process *process);
void use_unlinked(struct process *process);
void make_tree(struct process *process);
void look_at_name(struct process *process);
void list_names(struct process *process);
/* Whether a file has been removed under its writer. */
bool names_lost_data(void);

/* walks.c */

void walks_start(void);
void walk_tree(struct process *process);
void stat_tree(struct process *process);
void unpack_file(struct process *process);

/* losses.c */

void losses_start(struct object *dir);
void write_to_full_disk(struct process *process);
