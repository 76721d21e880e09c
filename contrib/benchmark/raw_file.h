/* One file on a server, reached by libnfs's raw NFSv3 calls. Any failure ends the program. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/time.h>
#include <sys/uio.h>

#include <nfsc/libnfs.h>

#include <nfsc/libnfs-raw-mount.h>
#include <nfsc/libnfs-raw-nfs.h>
#include <nfsc/libnfs-raw.h>

#ifdef LIBNFS_API_V2
#define QUEUE(call, ...) (rpc_##call##_task(__VA_ARGS__) != NULL)
#else
#define QUEUE(call, ...) (rpc_##call##_async(__VA_ARGS__) == 0)
#endif

#define RAW_FILE_USAGE "read|write PORT MOUNTPORT EXPORT FILE LENGTH SIZE DEPTH"
enum { RAW_FILE_ARGUMENTS = 8 };

struct raw_file {
    bool writing;
    char *name;
    uint64_t length;
    uint32_t size; /* Of a READ or WRITE. */
    uint64_t depth;

    struct rpc_context *rpc;
    uint64_t pending;
    char handle_bytes[NFS3_FHSIZE];
    nfs_fh3 handle; /* The export's root, and then the file. */
};

void raw_file_mount(struct raw_file *file, char **arguments);
void raw_file_look_up(struct raw_file *file);
void raw_file_commit(struct raw_file *file);

/* Counts a call, whose callback must begin with raw_file_replied. */
void raw_file_await(struct raw_file *file, bool queued);
void raw_file_replied(struct rpc_context *rpc, int status, void *reply, void *file);
/* Waits for the socket once. */
void raw_file_service(struct raw_file *file);
/* Until every call is answered. */
void raw_file_run(struct raw_file *file);
void require_ok(const char *call, unsigned status);
