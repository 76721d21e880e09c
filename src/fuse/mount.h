/* The connection to the kernel: mounting, taking requests in, unmounting. */
#pragma once

#include "fs/internal.h"

bool session_open(struct fs *fs, struct error *error);
/* Nothing more reaches the kernel. The notifier must be idle. */
void session_detach(struct fs *fs);
void session_destroy(struct fs *fs);

/* In fs.c: the kernel has let go of the filesystem. */
void fs_begin_draining(struct fs *fs);
