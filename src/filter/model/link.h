/* The modelled link. A message is one datagram, and messages take the wire in turn. */
#pragma once

#include "settings/table.h"

enum way { TO_SERVER, TO_CLIENT };

struct model_link {
    const struct model_tunables *model;
    nanos free_at[2]; /* By way. A shared link uses only the first. */
    uint64_t random;
};

struct model_arrival {
    nanos time; /* Of the last fragment, or when it would have come. */
    uint64_t lost_fragments;
};

void model_link_init(struct model_link *link, const struct model_tunables *model);
struct model_arrival model_link_carry(struct model_link *link, enum way way, uint64_t bytes,
                                      nanos ready);
/* The chance, from 0 to 1, that a message gets through. */
double model_link_survival(const struct model_link *link, enum way way, uint64_t bytes);
