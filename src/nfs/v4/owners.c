#include "nfs/v4/owners.h"

#include <errno.h>
#include <grp.h>
#include <pthread.h>
#include <pwd.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/log.h"

#define KNOWN_FOR (600 * SECOND) /* As in nfsidmap(8). */
#define UNKNOWN_FOR (30 * SECOND)
/* The database may even be waiting for this mount. */
#define PATIENCE (10 * SECOND)
enum { ENTRIES_MAX = 8192, RECORD_BYTES_MAX = 16 * 1024 * 1024 };

/* One of `id` and `name` is the question, and the other the answer. */
struct owner_record {
    enum owner_kind kind;
    uint32_t id;
    char name[OWNER_NAME_MAX];
};

struct owner_entry {
    UT_hash_handle hh;
    TAILQ_ENTRY(owner_entry) link;
    bool asking;
    nanos expires; /* 0 until the first answer. An old one serves while the next is fetched. */
    struct owner_record answer;
    struct owner_record question;
};

/* The thread shares nothing with the loop, so it can be left behind. */
struct owner_job {
    struct owner_record record;
    int fd;
};

/* 0, or an errno value. */
static int look_up(struct owner_record *record, char *buffer, size_t size)
{
    bool by_name = record->name[0];
    const char *name = NULL;
    int error;
    if (record->kind == OWNER_USER) {
        struct passwd user, *found;
        error = by_name ? getpwnam_r(record->name, &user, buffer, size, &found)
                        : getpwuid_r(record->id, &user, buffer, size, &found);
        if (found) {
            record->id = user.pw_uid;
            name = user.pw_name;
        }
    } else {
        struct group group, *found;
        error = by_name ? getgrnam_r(record->name, &group, buffer, size, &found)
                        : getgrgid_r(record->id, &group, buffer, size, &found);
        if (found) {
            record->id = group.gr_gid;
            name = group.gr_name;
        }
    }
    if (!name)
        return error ? error : ENOENT;
    snprintf(record->name, sizeof record->name, "%s", name);
    return 0;
}

static void *work(void *argument)
{
    struct owner_job *job = argument;
    int error = ERANGE;
    for (size_t size = 4096; error == ERANGE && size <= RECORD_BYTES_MAX; size *= 4) {
        char *buffer = malloc(size);
        error = buffer ? look_up(&job->record, buffer, size) : ENOMEM;
        free(buffer);
    }
    if (!error)
        send(job->fd, &job->record, sizeof job->record, MSG_NOSIGNAL);
    close(job->fd);
    free(job);
    return NULL;
}

/* The descriptor that the answer comes from, or -1. */
static int start_thread(const struct owner_record *question)
{
    int ends[2];
    struct owner_job *job = malloc(sizeof *job);
    if (!job || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0) {
        free(job);
        return -1;
    }
    *job = (struct owner_job){*question, ends[1]};
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread;
    int error = pthread_create(&thread, NULL, work, job);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (!error) {
        pthread_detach(thread);
        return ends[0];
    }
    close(ends[0]);
    close(ends[1]);
    free(job);
    return -1;
}

static void ask_next(struct owners *owners)
{
    if (TAILQ_EMPTY(&owners->unanswered))
        return;
    owners->fd = start_thread(&TAILQ_FIRST(&owners->unanswered)->question);
    timer_arm(owners->timers, &owners->patience,
              timers_now(owners->timers) + (owners->fd < 0 ? 0 : PATIENCE));
}

/* With a null `answer` the entry keeps what it had. */
static void conclude_first(struct owners *owners, const struct owner_record *answer, nanos valid)
{
    struct owner_entry *entry = TAILQ_FIRST(&owners->unanswered);
    TAILQ_REMOVE(&owners->unanswered, entry, link);
    entry->asking = false;
    entry->expires = timers_now(owners->timers) + valid;
    if (answer)
        entry->answer = *answer;
    if (owners->fd >= 0)
        close(owners->fd);
    owners->fd = -1;
    timer_cancel(owners->timers, &owners->patience);
    waiters_wake(owners->timers, &owners->waiting);
}

static void give_up_all(struct owners *owners)
{
    while (!TAILQ_EMPTY(&owners->unanswered))
        conclude_first(owners, NULL, UNKNOWN_FOR);
}

static void patience_ended(struct timer *timer)
{
    log_warning("the user database does not answer, so some owners show as nobody for now");
    give_up_all(CONTAINER_OF(timer, struct owners, patience));
}

static struct pollfd prepare(struct watch *watch)
{
    return (struct pollfd){.fd = CONTAINER_OF(watch, struct owners, watch)->fd, .events = POLLIN};
}

static void answered(struct watch *watch, short revents)
{
    (void)revents;
    struct owners *owners = CONTAINER_OF(watch, struct owners, watch);
    struct owner_record answer;
    ssize_t got = recv(owners->fd, &answer, sizeof answer, MSG_DONTWAIT);
    if (got < 0)
        return;
    if (got == sizeof answer)
        conclude_first(owners, &answer, KNOWN_FOR);
    else
        conclude_first(owners, &(struct owner_record){.id = NOBODY}, UNKNOWN_FOR);
    ask_next(owners);
}

static void forget_all(struct owners *owners)
{
    struct owner_entry *entry = owners->entries;
    HASH_CLEAR(hh, owners->entries);
    for (struct owner_entry *next; entry; entry = next) {
        next = entry->hh.next;
        free(entry);
    }
}

/* Null if memory ran out. */
static struct owner_entry *obtain(struct owners *owners, const struct owner_record *question)
{
    unsigned key_size = (unsigned)(offsetof(struct owner_record, name) + strlen(question->name));
    struct owner_entry *entry;
    HASH_FIND(hh, owners->entries, question, key_size, entry);
    if (!entry) {
        if (!(entry = malloc(sizeof *entry)))
            return NULL;
        *entry = (struct owner_entry){.question = *question, .answer.id = NOBODY};
        HASH_ADD(hh, owners->entries, question, key_size, entry);
        if (!entry->hh.tbl) {
            free(entry);
            return NULL;
        }
    }
    if (!entry->asking && entry->expires <= timers_now(owners->timers)) {
        entry->asking = true;
        TAILQ_INSERT_TAIL(&owners->unanswered, entry, link);
        if (entry == TAILQ_FIRST(&owners->unanswered))
            ask_next(owners);
    }
    return entry;
}

static bool add_question(struct owners *owners, struct owner_wait *wait,
                         struct owner_question question)
{
    if (wait->count == wait->capacity) {
        size_t capacity = 2 * wait->capacity + 4;
        struct owner_question *more = reallocarray(wait->questions, capacity, sizeof *more);
        if (!more)
            return false;
        owners->waits += wait->capacity == 0;
        wait->questions = more;
        wait->capacity = capacity;
    }
    wait->questions[wait->count++] = question;
    return true;
}

/* False if the name is of another domain than ours. */
static bool strip_domain(struct owners *owners, char *name)
{
    char *at = strrchr(name, '@');
    if (!at)
        return true;
    *at = '\0';
    if (!owners->domain[0])
        snprintf(owners->domain, sizeof owners->domain, "%s", at + 1);
    return !owners->domain_is_ours || strcasecmp(at + 1, owners->domain) == 0;
}

bool owners_number(struct owners *owners, enum owner_kind kind, const char *name, size_t length,
                   uint32_t *id, struct owner_wait *wait)
{
    struct owner_record question = {.kind = kind};
    *id = NOBODY;
    if (length >= sizeof question.name || memchr(name, '\0', length))
        return true;
    memcpy(question.name, name, length);
    uint64_t number;
    if (parse_count(question.name, &number)) {
        *id = number < UINT32_MAX ? (uint32_t)number : NOBODY;
        return true;
    }
    if (!owners || !owners->loop || !strip_domain(owners, question.name) || !question.name[0])
        return true;
    if (!owners->waits && TAILQ_EMPTY(&owners->unanswered) &&
        HASH_COUNT(owners->entries) >= ENTRIES_MAX)
        forget_all(owners);
    struct owner_entry *entry = obtain(owners, &question);
    if (!entry)
        return false;
    *id = entry->answer.id;
    return entry->expires || add_question(owners, wait, (struct owner_question){entry, id});
}

bool owners_name(struct owners *owners, enum owner_kind kind, uint32_t id,
                 char name[OWNER_NAME_MAX], struct owner_wait *wait)
{
    struct owner_entry *entry = owners->loop && owners->domain[0]
                                    ? obtain(owners, &(struct owner_record){.kind = kind, .id = id})
                                    : NULL;
    if (entry && !entry->expires)
        add_question(owners, wait, (struct owner_question){entry, NULL});
    return entry && entry->answer.name[0] &&
           snprintf(name, OWNER_NAME_MAX, "%s@%s", entry->answer.name, owners->domain) <
               OWNER_NAME_MAX;
}

bool owners_collect(struct owners *owners, struct owner_wait *wait)
{
    for (; wait->count; wait->count--) {
        const struct owner_question *question = &wait->questions[wait->count - 1];
        if (!question->entry->expires) {
            waiter_enqueue(&owners->waiting, &wait->waiter);
            return false;
        }
        if (question->id)
            *question->id = question->entry->answer.id;
    }
    return true;
}

void owner_wait_free(struct owners *owners, struct owner_wait *wait)
{
    waiter_cancel(owners->timers, &wait->waiter);
    owners->waits -= wait->capacity > 0;
    free(wait->questions);
    *wait = (struct owner_wait){0};
}

void owners_init(struct owners *owners, struct timers *timers)
{
    *owners = (struct owners){.timers = timers,
                              .watch = {.prepare = prepare, .ready = answered},
                              .fd = -1,
                              .patience.fire = patience_ended};
    TAILQ_INIT(&owners->unanswered);
    TAILQ_INIT(&owners->waiting);
}

void owners_use_database(struct owners *owners, struct loop *loop, const char *path)
{
    owners->loop = loop;
    loop_add(loop, &owners->watch);
    FILE *file = fopen(path, "re");
    if (!file)
        return;
    char line[512];
    char key[16];
    char value[OWNER_NAME_MAX];
    while (!owners->domain_is_ours && fgets(line, sizeof line, file)) {
        if (sscanf(line, " %15[A-Za-z] = %255s", key, value) == 2 && !strcasecmp(key, "Domain")) {
            snprintf(owners->domain, sizeof owners->domain, "%s", value);
            owners->domain_is_ours = true;
        }
    }
    fclose(file);
}

void owners_stop(struct owners *owners)
{
    give_up_all(owners);
    if (owners->loop)
        loop_remove(owners->loop, &owners->watch);
    owners->loop = NULL;
}

void owners_free(struct owners *owners)
{
    owners_stop(owners);
    forget_all(owners);
}
