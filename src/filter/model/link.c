#include "filter/model/link.h"

#include "base/random.h"
#include "settings/value.h"

enum { IP_HEADER_BYTES = 20 };

void model_link_init(struct model_link *link, const struct model_tunables *model)
{
    *link = (struct model_link){.model = model, .random = model->link_seed};
}

static uint64_t count_fragments(const struct model_tunables *model, uint64_t bytes)
{
    uint64_t room = model->link_mtu - IP_HEADER_BYTES;
    return (bytes + room - 1) / room;
}

/* The chance of losing the fragment at `index` of a message. */
static uint64_t fragment_loss(const struct model_tunables *model, enum way way, uint64_t index)
{
    uint64_t dropped = way == TO_CLIENT && index >= model->link_burst ? model->link_burst_loss : 0;
    return model->link_loss + dropped * (CERTAIN - model->link_loss) / CERTAIN;
}

static uint64_t lose_fragments(struct model_link *link, enum way way, uint64_t fragments)
{
    uint64_t lost = 0;
    for (uint64_t i = 0; i < fragments; i++) {
        uint64_t chance = fragment_loss(link->model, way, i);
        if (chance && random_next(&link->random) % CERTAIN < chance)
            lost++;
    }
    return lost;
}

double model_link_survival(const struct model_link *link, enum way way, uint64_t bytes)
{
    double survival = 1;
    for (uint64_t i = 0; i < count_fragments(link->model, bytes); i++)
        survival *= 1 - (double)fragment_loss(link->model, way, i) / CERTAIN;
    return survival;
}

struct model_arrival model_link_carry(struct model_link *link, enum way way, uint64_t bytes,
                                      nanos ready)
{
    const struct model_tunables *model = link->model;
    uint64_t fragments = count_fragments(model, bytes);
    nanos sent = ready;
    if (model->link_bandwidth) {
        uint64_t bits = 8 * (bytes + fragments * (IP_HEADER_BYTES + model->link_overhead));
        nanos *free_at = &link->free_at[model->link_duplex == DUPLEX_SHARED ? 0 : way];
        sent = max_i64(ready, *free_at) + (nanos)(bits * SECOND / model->link_bandwidth);
        *free_at = sent;
    }
    return (struct model_arrival){sent + model->link_rtt / 2, lose_fragments(link, way, fragments)};
}
