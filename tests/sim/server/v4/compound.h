/* The server's NFSv4.1 side. It reads and writes real messages, from after the RPC's header. */
#pragma once

#include "../server.h"

enum { COMPOUND_ROOM = 4096 }; /* For all of a call or a reply but file data. */

struct served_compound {
    unsigned client;
    uint32_t uid;
    nanos submitted;
    bool faulty; /* The attributes that follow an operation may be left out. */
    char *call;
    uint32_t call_length;
    char *reply;
    uint32_t reply_length; /* At first, its room. */
    struct served_slot *slot;
};

/* False if it has taken a slot, and is to run. Otherwise it has its reply. */
bool compound_arrive(struct served_compound *served, bool awaited);
/* `delays` has one of its operations answered with DELAY. */
void compound_run(struct served_compound *served, bool delays);

void sessions_start(void);
void sessions_crash(bool was_in_grace);
/* Ends a session or a lease, or revokes a client's state. Without `harms`, no lock is lost. */
void sessions_strike(bool harms);
/* Whether a slot's reply has been lost with its session, so that a call may have run twice. */
bool server_forgot_replies(void);
/* For clients that have long been idle, and could reach the server. */
void sessions_check_idle(void);
