/* The system calls that stand for a trace's events. Any thread may perform one. */
#pragma once

#include <pthread.h>
#include <sys/types.h>

#include "ctl/trace/index.h"

/* No name in a replay is anything but a number, so no symbolic link leads anywhere. */
#define TRACE_LINK_TEXT "nowhere"

struct trace_handle {
    pthread_rwlock_t lock;  /* So that no trace can have a descriptor used after its close. */
    int fd;                 /* -1 while it is closed. */
    _Atomic int64_t listed; /* The entries that were read before the trace asked for them. */
};

/* The folder in which a replay runs, and what is open there. */
struct trace_site {
    const struct trace_index *index;
    char path[PATH_MAX];
    int root;
    uid_t uid;
    gid_t gid;
    unsigned char *memory;
    unsigned char *noise; /* Within `memory`, like the sink, and aligned for O_DIRECT. */
    unsigned char *sink;
    struct trace_handle handles[TRACE_HANDLES + 1];
};

void trace_site_init(struct trace_site *site, const struct trace_index *index);
void trace_site_free(struct trace_site *site);
/* Makes the subfolder if it is missing. */
bool trace_site_enter(struct trace_site *site, const char *folder, struct error *error);
/* Closes all. */
void trace_site_leave(struct trace_site *site);

/* At most TRACE_TRANSFER_MAX bytes of noise. Sets errno if it fails. */
bool trace_write_noise(const struct trace_site *site, int fd, uint64_t offset, size_t length);
/* 0 if it went as recorded, else an errno value. */
int trace_perform(struct trace_site *site, const struct trace_record *event);
