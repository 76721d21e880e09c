/* Puts the parts of a mount together, and runs them until it ends. */
#pragma once

#include "daemon/plan.h"
#include "daemon/status.h"

/* Logs its own errors. */
enum exit_status serve(const struct plan *plan);
