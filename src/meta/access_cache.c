#include "meta/access_cache.h"

#include <stdlib.h>

enum { GRANTS_PER_NODE = 8 };

struct grant {
    struct grant *next; /* Older. */
    struct cred cred;
    unsigned rights;
    nanos since;
};

struct barred_user {
    struct barred_user *next;
    uint32_t uid;
    pid_t thread;
};

/* An export or a group can change while the attributes stay as they are. */
static bool is_current(const struct node *node, const struct grant *grant)
{
    const struct attr_times *times = &node->meta->times;
    return timers_now(node->meta->timers) - grant->since <
           (node_is_dir(node) ? times->dirmax : times->regmax);
}

static struct grant *find(const struct node *node, const struct cred *cred)
{
    for (struct grant *grant = node->grants; grant; grant = grant->next)
        if (cred_equal(&grant->cred, cred))
            return is_current(node, grant) ? grant : NULL;
    return NULL;
}

bool access_granted(const struct node *node, const struct cred *cred, unsigned rights)
{
    const struct grant *grant = find(node, cred);
    return grant && (grant->rights & rights) == rights && node_time_left(node) > 0;
}

static void free_from(struct grant **link)
{
    while (*link) {
        struct grant *grant = *link;
        *link = grant->next;
        free(grant);
    }
}

void access_set(struct node *node, const struct cred *cred, unsigned rights)
{
    struct grant *grant = find(node, cred);
    if (grant) {
        grant->rights = rights;
        return;
    }
    grant = malloc(sizeof *grant);
    if (!grant)
        return;
    *grant = (struct grant){node->grants, *cred, rights, timers_now(node->meta->timers)};
    node->grants = grant;
    struct grant **link = &node->grants;
    for (int kept = 0; *link && kept < GRANTS_PER_NODE && is_current(node, *link); kept++)
        link = &(*link)->next;
    free_from(link);
}

void access_add(struct node *node, const struct cred *cred, unsigned rights)
{
    const struct grant *grant = find(node, cred);
    access_set(node, cred, rights | (grant ? grant->rights : 0));
}

void access_forget(struct node *node)
{
    free_from(&node->grants);
}

static struct barred_user **link_to_barred(struct node *node, uint32_t uid)
{
    struct barred_user **link = &node->barred;
    while (*link && (*link)->uid != uid)
        link = &(*link)->next;
    return link;
}

bool access_bar(struct node *node, uint32_t uid, pid_t thread)
{
    struct barred_user **link = link_to_barred(node, uid);
    if (!*link && (*link = malloc(sizeof **link)))
        **link = (struct barred_user){.uid = uid};
    if (*link)
        (*link)->thread = thread;
    return *link != NULL;
}

void access_unbar(struct node *node, uint32_t uid)
{
    struct barred_user **link = link_to_barred(node, uid);
    struct barred_user *user = *link;
    if (user)
        *link = user->next;
    free(user);
}

bool access_barred(struct node *node, uint32_t uid)
{
    return *link_to_barred(node, uid) != NULL;
}

bool access_barred_last(struct node *node, uint32_t uid, pid_t thread)
{
    const struct barred_user *user = *link_to_barred(node, uid);
    return user && user->thread == thread;
}

void access_clear(struct node *node)
{
    access_forget(node);
    while (node->barred)
        access_unbar(node, node->barred->uid);
}
