/* The modelled link. A message is one datagram, and messages take the wire in turn. */
#pragma once

#include "settings/table.h"

enum way { TO_SERVER, TO_CLIENT };

struct link {
    const struct model_tunables *model;
    nanos free_at[2]; /* By way. A shared link uses only the first. */
    uint64_t random;
};

struct passage {
    nanos arrival; /* Of the last fragment, or when it would have come. */
    uint64_t lost_fragments;
};

void link_init(struct link *link, const struct model_tunables *model);
struct passage link_carry(struct link *link, enum way way, uint64_t bytes, nanos ready);
/* The chance, from 0 to 1, that a message gets through. */
double link_survival(const struct link *link, enum way way, uint64_t bytes);
