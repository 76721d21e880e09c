/*
 * A session's slots. The server runs a call once for each sequence number of a slot, and repeats
 * its reply to a copy. So a slot stays taken until we know whether its number has been used.
 */
#pragma once

#include "nfs/v4/wire/operations.h"

enum { SLOTS_MAX = 1024 };

/* What goes with the data of a READ or WRITE: the RPC's header, credentials and other steps. */
enum { REQUEST_OVERHEAD = 1024, REPLY_OVERHEAD = 768 };

enum slot_use { SLOT_FOR_OTHER, SLOT_FOR_READ, SLOT_FOR_WRITE };

struct session {
    struct session_id id;
    struct channel_limits limits;
    unsigned usable; /* As many as the server wants used at present. */
    unsigned taken;
    uint32_t free_from; /* All below it are taken, */
    uint32_t taken_end; /* and none from here on. */
    bool read_was_last; /* Of READs and WRITEs. */
    struct slot {
        uint32_t last_number;
        bool taken;
    } slots[SLOTS_MAX];
};

/* What to ask the server for. */
extern const struct channel_limits session_wishes;

/* False if the limits are too tight to work in. */
bool session_begin(struct session *session, const struct create_session *created);
uint32_t session_read_max(const struct session *session);
uint32_t session_write_max(const struct session *session);

/* `file_is_busy` says that a READ or WRITE of the same open has a slot. */
bool session_has_room(const struct session *session, enum slot_use use, bool file_is_busy,
                      bool writes_wait);
/* Only if it has room. Fills in the arguments, but for `cache`. */
void session_take(struct session *session, enum slot_use use, struct sequence4 *sequence);
/* The server has `used` the sequence number, or certainly not. */
void session_release(struct session *session, const struct sequence4 *sequence, bool used);
/* Follows what a successful SEQUENCE says of the slots. */
void session_resize(struct session *session, const struct sequence4 *sequence);
