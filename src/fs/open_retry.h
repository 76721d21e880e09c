/*
 * Makes the kernel's one retry after ESTALE succeed.
 *
 * We see a lookup and the open that follows it apart, and the file can be replaced in between. So
 * once a thread has had ESTALE, its lookups go to the server, and the one that finds a file opens
 * it there and then. The open or stat that follows is answered from that.
 */
#pragma once

#include "fs/internal.h"

void retry_expect(struct fs *fs, pid_t thread);
bool retry_expected(const struct fs *fs, pid_t thread);
/* Whether the lookup is part of a retry. If so, retry_end_lookup or retry_end must follow. */
bool retry_begin_lookup(struct fs *fs, pid_t thread);
/* `found` is null, or the file as opened with `rights`. It is held for a short while. */
void retry_end_lookup(struct fs *fs, pid_t thread, struct open_file *found, unsigned rights);
/* Whether the caller's last lookup has opened the node, and with which rights. */
bool retry_found(const struct node *node, pid_t thread, const struct cred *cred, unsigned *rights);
void retry_end(struct fs *fs, pid_t thread);
void retries_end(struct fs *fs);
