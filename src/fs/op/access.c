#include "fs/op/access.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "fs/operations.h"

enum { GRANTS_PER_NODE = 8 };

struct grant {
    struct grant *next; /* Older. */
    struct cred cred;
    unsigned rights;
    nanos since;
};

/* An export or a group can change while the attributes stay as they are. */
static bool is_current(const struct node *node, const struct grant *grant)
{
    const struct fs_options *options = &node->fs->options;
    return fs_now(node->fs) - grant->since <
           (node_is_dir(node) ? options->acdirmax : options->acregmax);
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

static void replace(struct node *node, const struct cred *cred, unsigned rights)
{
    struct grant *grant = find(node, cred);
    if (grant) {
        grant->rights = rights;
        return;
    }
    grant = malloc(sizeof *grant);
    if (!grant)
        return;
    *grant = (struct grant){node->grants, *cred, rights, fs_now(node->fs)};
    node->grants = grant;
    struct grant **link = &node->grants;
    for (int kept = 0; *link && kept < GRANTS_PER_NODE && is_current(node, *link); kept++)
        link = &(*link)->next;
    free_from(link);
}

void access_note(struct node *node, const struct cred *cred, unsigned rights)
{
    const struct grant *grant = find(node, cred);
    replace(node, cred, rights | (grant ? grant->rights : 0));
}

void access_forget(struct node *node)
{
    free_from(&node->grants);
}

static void judge(struct request *request)
{
    struct call *call = &request->call;
    struct node *node = request->subject;
    /* With close-to-open every open asks anew, so a grant on each file would only take memory. */
    bool worth_keeping = request->access.source == ACCESS_MAY_BE_CACHED || node_is_dir(node) ||
                         (!call->error && node->grants);
    if (!call->error && worth_keeping && !attrs_changed_since(&node->attrs, call->submitted))
        replace(node, &request->cred, call->rights);
    if (!call->error && (call->rights & request->access.rights) != request->access.rights)
        call->error = EACCES;
    request->access.next(request);
}

void access_check(struct request *request, struct node *node, unsigned rights,
                  enum access_source source, request_step *next)
{
    request->call = (struct call){.op = OP_ACCESS};
    if (source == ACCESS_MAY_BE_CACHED && access_granted(node, &request->cred, rights)) {
        next(request);
        return;
    }
    request->subject = node;
    request->access = (struct access_question){rights, source, next};
    request_call(request, node, NULL, judge);
}

static void answer_access(struct request *request)
{
    request_finish(request, request->call.error);
}

void op_access(fuse_req_t req, fuse_ino_t ino, int mask)
{
    struct request *request = request_start(req, ino, sizeof *request);
    if (!request)
        return;
    unsigned rights = mask & R_OK ? RIGHT_READ : 0;
    if (mask & W_OK)
        rights |= RIGHT_MODIFY | RIGHT_EXTEND;
    if (mask & X_OK)
        rights |= node_is_dir(request->node) ? RIGHT_LOOKUP : RIGHT_EXECUTE;
    if (rights)
        access_check(request, request->node, rights, ACCESS_MAY_BE_CACHED, answer_access);
    else
        request_revalidate(request, answer_access);
}
