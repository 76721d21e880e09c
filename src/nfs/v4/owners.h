/*
 * Owners as NFSv4 names them: a number, or name@domain. The system's user database may be on the
 * network, so a thread asks it, and only the replies that need its answer wait.
 */
#pragma once

#include "base/cred.h"
#include "base/loop.h"
#include "base/waiter.h"

enum { OWNER_NAME_MAX = 256 };

enum owner_kind { OWNER_USER, OWNER_GROUP };

/* What someone needs to know. All zero is nothing. */
struct owner_wait {
    struct owner_question {
        struct owner_entry *entry;
        uint32_t *id; /* Where a number goes, or null. */
    } * questions;
    size_t count;
    size_t capacity;
    struct waiter waiter;
};

struct owners {
    struct timers *timers;
    struct loop *loop;           /* Null leaves every name unknown. */
    char domain[OWNER_NAME_MAX]; /* Ours, or else the first that the server used. */
    bool domain_is_ours;         /* Names in any other are nobody. */
    struct owner_entry *entries;
    TAILQ_HEAD(, owner_entry) unanswered; /* The first is with the thread. */
    struct waiter_queue waiting;
    unsigned waits; /* Those that may point to entries. */
    struct watch watch;
    int fd; /* From the thread, or -1. */
    struct timer patience;
};

void owners_init(struct owners *owners, struct timers *timers);
/* Turns the mapping on, with the Domain in the idmapd.conf(5) at `path`, if there is one. */
void owners_use_database(struct owners *owners, struct loop *loop, const char *path);
/* Ends all waits, and asks nothing more. */
void owners_stop(struct owners *owners);
void owners_free(struct owners *owners);

/* Sets `*id`, now or at owners_collect. `owners` may be null. False if memory ran out. */
bool owners_number(struct owners *owners, enum owner_kind kind, const char *name, size_t length,
                   uint32_t *id, struct owner_wait *wait);
/* Sets `name` to name@domain. False if there is none, or if `wait` has to end first. */
bool owners_name(struct owners *owners, enum owner_kind kind, uint32_t id,
                 char name[OWNER_NAME_MAX], struct owner_wait *wait);

/* True once all is answered and stored. Otherwise the waiter is woken when it is worth a new try.
 */
bool owners_collect(struct owners *owners, struct owner_wait *wait);
void owner_wait_free(struct owners *owners, struct owner_wait *wait);
