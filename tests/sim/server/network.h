/* The way from the clients to the server, and its faults. */
#pragma once

#include "../sim.h"

struct fault_plan {
    bool lossy;
    uint64_t spacing; /* Faults get rarer with it. About the round trips between two cuts. */
    uint32_t crashes; /* At most. */
    void (*crashed)(void);
};

void network_start(const struct fault_plan *faults);
struct rpc_dialer *network_dialer(unsigned client, bool datagrams);
/* No more faults begin. */
void network_heal(void);
/* Resets the connections whose peer has vanished. */
void network_mend_silences(void);
/* Drops the copies that are still under way. */
void network_stop(void);
