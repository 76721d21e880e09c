/* What can be learned about the process behind a request. */
#pragma once

#include "fs/internal.h"

struct cred caller_cred(fuse_req_t req);
/* Whether a signal has doomed the thread, which cannot die until its request is answered. */
bool caller_is_dying(pid_t thread);
