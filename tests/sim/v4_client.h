/* The real NFSv4 backend, on the simulated network. */
#pragma once

#include "backend/backend.h"
#include "stats/counters.h"

struct backend *v4_client_start(unsigned index, struct stats *stats);
/* Checks that its user has left nothing. */
void v4_client_close(struct backend *backend);
