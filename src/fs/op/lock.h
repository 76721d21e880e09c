/* fcntl and flock locks on the server. Each change is a point of consistency for the file. */
#pragma once

#include "fs/open_file.h"

void locks_start(struct fs *fs);
void locks_stop(struct fs *fs);

/* Goes on once it is known whether the locks on the request's file have survived. */
void locks_await_certainty(struct request *request, request_step *next);
/* Whether a lock taken through this file is gone without its holder having released it. */
bool locks_lost(const struct open_file *open);

/* Drops the owner's locks on the request's file, and finishes the request with `error`. */
void locks_close_owner(struct request *request, uint64_t owner, int error);
/* Drops those that belong to the open file itself: flock's, and open-file-description locks. */
void locks_close_file(struct open_file *open);
