/* Keeping locks across a restart of the server, and telling their holders if that fails. */
#pragma once

#include "fs/open_file.h"

void locks_in_doubt(struct lock_watcher *watcher);
/* Goes on once it is known whether the locks on the request's file have survived. */
void locks_await_certainty(struct request *request, request_step *next);
/* Whether a lock taken through this file is gone without its holder having released it. */
bool locks_lost(const struct open_file *open);
