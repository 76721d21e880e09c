/* What can be learned about the thread behind a request. */
#pragma once

#include "fuse/internal.h"

struct cred caller_cred(fuse_req_t req);
/* True only if it is certainly in a call that writes data. */
bool caller_is_writing(fuse_req_t req);

/* For struct kernel. */
enum caller_state caller_state(struct kernel *kernel, pid_t thread);
bool caller_may_create(struct kernel *kernel, pid_t thread);
bool caller_needs_name(struct kernel *kernel, pid_t thread, bool may_make);
