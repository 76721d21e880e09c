#include "nfs/v4/session.h"

#include "rpc/record.h"

/* The least in which a symbolic link, or a page of a directory, has room. */
enum { MESSAGE_BYTES_MIN = PATH_MAX + 2 * REQUEST_OVERHEAD };

enum { AMPLE_SLOTS = 8 };

const struct channel_limits session_wishes = {
    .request_bytes = RECORD_MAX,
    .reply_bytes = RECORD_MAX,
    .cached_reply_bytes = 4096,
    .operations = COMPOUND_STEPS_MAX,
    .slots = SLOTS_MAX,
};

bool session_begin(struct session *session, const struct create_session *created)
{
    struct channel_limits limits = created->granted;
    limits.request_bytes = (uint32_t)min_u64(limits.request_bytes, RECORD_MAX);
    limits.reply_bytes = (uint32_t)min_u64(limits.reply_bytes, RECORD_MAX);
    *session = (struct session){
        .id = created->id, .limits = limits, .usable = (unsigned)min_u64(limits.slots, SLOTS_MAX)};
    return limits.request_bytes >= MESSAGE_BYTES_MIN && limits.reply_bytes >= MESSAGE_BYTES_MIN &&
           limits.operations >= COMPOUND_STEPS_MAX;
}

uint32_t session_read_max(const struct session *session)
{
    return session->limits.reply_bytes - REPLY_OVERHEAD;
}

uint32_t session_write_max(const struct session *session)
{
    return session->limits.request_bytes - REQUEST_OVERHEAD;
}

/*
 * File data leaves one slot free, so that all other calls overtake it, and one file leaves another,
 * so that it cannot stall the rest. READs are offered a slot before WRITEs are, and so leave them
 * every other one.
 */
bool session_has_room(const struct session *session, enum slot_use use, bool file_is_busy,
                      bool writes_wait)
{
    unsigned spared = use != SLOT_FOR_OTHER && session->usable > 2;
    spared += file_is_busy && session->usable >= AMPLE_SLOTS;
    spared += use == SLOT_FOR_READ && writes_wait && session->read_was_last;
    return session->taken + spared < session->usable;
}

void session_take(struct session *session, enum slot_use use, struct sequence4 *sequence)
{
    uint32_t slot = session->free_from;
    while (session->slots[slot].taken)
        slot++;
    session->slots[slot].taken = true;
    session->taken++;
    session->free_from = slot + 1;
    session->taken_end = (uint32_t)max_u64(session->taken_end, slot + 1);
    if (use != SLOT_FOR_OTHER)
        session->read_was_last = use == SLOT_FOR_READ;
    *sequence = (struct sequence4){.session = session->id,
                                   .number = session->slots[slot].last_number + 1,
                                   .slot = slot,
                                   .highest_used = session->taken_end - 1};
}

void session_release(struct session *session, const struct sequence4 *sequence, bool used)
{
    session->slots[sequence->slot] = (struct slot){.last_number = sequence->number - !used};
    session->taken--;
    session->free_from = (uint32_t)min_u64(session->free_from, sequence->slot);
    while (session->taken_end && !session->slots[session->taken_end - 1].taken)
        session->taken_end--;
}

void session_resize(struct session *session, const struct sequence4 *sequence)
{
    uint64_t allowed = min_u64(sequence->highest_allowed, SLOTS_MAX - 1) + 1;
    /* The server has forgotten those beyond. Should it offer them again, they start afresh. */
    for (uint64_t slot = allowed; slot < min_u64(session->limits.slots, SLOTS_MAX); slot++)
        if (!session->slots[slot].taken)
            session->slots[slot].last_number = 0;
    session->limits.slots = (uint32_t)allowed;
    session->usable = (unsigned)min_u64(allowed, sequence->highest_wanted + UINT64_C(1));
}
