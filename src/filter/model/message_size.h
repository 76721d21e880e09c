/* How long a call's messages are: near enough to NFSv3 with AUTH_SYS, without IP's header. */
#pragma once

#include "backend/backend.h"

/* UDP and RPC headers, with credentials and a handle or with attributes. */
enum { MESSAGE_HEADER_BYTES = 136 };

uint64_t request_bytes(const struct call *call);
/* Once the call has its results. */
uint64_t reply_bytes(const struct call *call);
