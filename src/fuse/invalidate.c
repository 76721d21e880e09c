#include "fuse/invalidate.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

TAILQ_HEAD(notices, notice);

struct notifier {
    struct fuse_session *session;
    struct loop *loop;
    struct watch watch;
    int finished_event;
    unsigned unfinished; /* The loop's own count. */
    pthread_t thread;

    pthread_mutex_t mutex; /* For all below. */
    pthread_cond_t work;
    struct notices waiting;
    struct notices finished;
    bool stopping;
};

static void drop_pages(struct fuse_session *session, const struct notice *notice)
{
    off_t length = notice->range.end > INT64_MAX ? 0 : (off_t)range_length(notice->range);
    fuse_lowlevel_notify_inval_inode(session, notice->ino, (off_t)notice->range.start, length);
}

static void *run(void *argument)
{
    struct notifier *notifier = argument;
    pthread_mutex_lock(&notifier->mutex);
    while (!notifier->stopping) {
        struct notice *notice = TAILQ_FIRST(&notifier->waiting);
        if (!notice) {
            pthread_cond_wait(&notifier->work, &notifier->mutex);
            continue;
        }
        TAILQ_REMOVE(&notifier->waiting, notice, link);
        pthread_mutex_unlock(&notifier->mutex);
        drop_pages(notifier->session, notice);
        pthread_mutex_lock(&notifier->mutex);
        TAILQ_INSERT_TAIL(&notifier->finished, notice, link);
        eventfd_write(notifier->finished_event, 1);
    }
    pthread_mutex_unlock(&notifier->mutex);
    return NULL;
}

static struct pollfd prepare(struct watch *watch)
{
    const struct notifier *notifier = CONTAINER_OF(watch, struct notifier, watch);
    return (struct pollfd){.fd = notifier->unfinished ? notifier->finished_event : -1,
                           .events = POLLIN};
}

static void collect_finished(struct watch *watch, short revents)
{
    (void)revents;
    struct notifier *notifier = CONTAINER_OF(watch, struct notifier, watch);
    struct notices finished = TAILQ_HEAD_INITIALIZER(finished);
    eventfd_t count;
    pthread_mutex_lock(&notifier->mutex);
    eventfd_read(notifier->finished_event, &count);
    TAILQ_CONCAT(&finished, &notifier->finished, link);
    pthread_mutex_unlock(&notifier->mutex);

    struct notice *notice;
    struct notice *next;
    TAILQ_FOREACH_SAFE(notice, &finished, link, next) {
        notifier->unfinished--;
        notice->done(notice);
    }
}

struct notifier *notifier_start(struct fuse_session *session, struct loop *loop)
{
    struct notifier *notifier = malloc(sizeof *notifier);
    if (!notifier)
        return NULL;
    *notifier = (struct notifier){.session = session,
                                  .loop = loop,
                                  .watch = {prepare, collect_finished},
                                  .finished_event = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
                                  .mutex = PTHREAD_MUTEX_INITIALIZER,
                                  .work = PTHREAD_COND_INITIALIZER};
    TAILQ_INIT(&notifier->waiting);
    TAILQ_INIT(&notifier->finished);
    if (notifier->finished_event < 0 || pthread_create(&notifier->thread, NULL, run, notifier)) {
        if (notifier->finished_event >= 0)
            close(notifier->finished_event);
        free(notifier);
        return NULL;
    }
    loop_add(loop, &notifier->watch);
    return notifier;
}

void notifier_send(struct notifier *notifier, struct notice *notice)
{
    notifier->unfinished++;
    pthread_mutex_lock(&notifier->mutex);
    TAILQ_INSERT_TAIL(&notifier->waiting, notice, link);
    pthread_mutex_unlock(&notifier->mutex);
    pthread_cond_signal(&notifier->work);
}

bool notifier_idle(const struct notifier *notifier)
{
    return notifier->unfinished == 0;
}

void notifier_stop(struct notifier *notifier)
{
    pthread_mutex_lock(&notifier->mutex);
    notifier->stopping = true;
    pthread_mutex_unlock(&notifier->mutex);
    pthread_cond_signal(&notifier->work);
    pthread_join(notifier->thread, NULL);
    loop_remove(notifier->loop, &notifier->watch);
    close(notifier->finished_event);
    free(notifier);
}
