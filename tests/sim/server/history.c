/* What each path has led to, and when. The model judges what a client says of names by it. */
#include "server.h"

enum { EVENTS_MAX = 4096 };

static struct name_event events[EVENTS_MAX];
static size_t count;

void history_start(void)
{
    count = 0;
}

void history_record(const struct name_event *event)
{
    if (count == EVENTS_MAX)
        fail_seed("the server's history is full");
    events[count++] = *event;
}

/* Null gives the latest. */
static const struct name_event *before(const struct name_event *event, const char *path)
{
    for (event = event ? event : events + count; event > events;)
        if (strcmp((--event)->path, path) == 0)
            return event;
    return NULL;
}

bool history_shows(const char *path, uint64_t fileid, nanos since)
{
    for (const struct name_event *event = NULL; (event = before(event, path));) {
        if (event->fileid == fileid || (event->fileid && fileid == ANY_OBJECT))
            return true;
        if (event->at <= since)
            return false;
    }
    return fileid == 0;
}

const struct name_event *history_change(const char *path, unsigned client, nanos since)
{
    const struct name_event *first = NULL;
    for (const struct name_event *event = NULL; (event = before(event, path)) && event->at > since;)
        if (event->client == client || client == CLIENTS)
            first = event;
    return first;
}

bool history_removed_by_late_call(const char *path, uint64_t fileid)
{
    const struct name_event *later = NULL;
    for (const struct name_event *event = NULL; (event = before(event, path)); later = event)
        if ((event->fileid == fileid || (event->fileid && fileid == ANY_OBJECT)) && later &&
            later->submitted < event->at)
            return true;
    return false;
}
