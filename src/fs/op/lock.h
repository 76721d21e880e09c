/* fcntl and flock locks on the server. Each change is a point of consistency for the file. */
#pragma once

#include "fs/open_file.h"

/* Drops the owner's locks on the request's file, and finishes the request with `error`. */
void locks_close_owner(struct request *request, uint64_t owner, int error);
/* Drops those that belong to the open file itself: flock's, and open-file-description locks. */
void locks_close_file(struct open_file *open);
