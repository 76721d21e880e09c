#include "daemon/options/compat.h"

#include <fnmatch.h>
#include <string.h>

const char no_nfs_4_0[] = "NFSv4.0 is not supported; use vers=4.1, vers=4.2 or vers=3";
static const char no_rdma[] = "RDMA is not supported; use proto=tcp, or the kernel's client";
static const char no_owner[] = "owners and modes come from the server; leave it out";
static const char use_pagecache[] = "use pagecache=on or pagecache=off";
static const char use_actimeo[] = "use actimeo and lookupcache";

/* The first match counts. Patterns are extended: @(a|b) is either, ?(a) is optional. */
static const struct compat_option words[] = {
    {"nfsvers=*", COMPAT_ALIAS, "vers="},
    {"v2", COMPAT_ALIAS, "vers=2"},
    {"v3", COMPAT_ALIAS, "vers=3"},
    {"v4", COMPAT_ALIAS, "vers=4"},
    {"v4.1", COMPAT_ALIAS, "vers=4.1"},
    {"v4.2", COMPAT_ALIAS, "vers=4.2"},
    {"tcp", COMPAT_ALIAS, "proto=tcp"},
    {"udp", COMPAT_ALIAS, "proto=udp"},
    {"actimeo?(=*)", COMPAT_ALIAS, "acregmin=,acregmax=,acdirmin=,acdirmax="},
    {"cto", COMPAT_ALIAS, "cto=on"},
    {"nocto", COMPAT_ALIAS, "cto=off"},
    {"lookupcache=pos", COMPAT_ALIAS, "lookupcache=positive"},
    {"rdirplus=force", COMPAT_ALIAS, "rdirplus"},
    {"rdirplus=none", COMPAT_ALIAS, "nordirplus"},
    {"write=eager", COMPAT_ALIAS, "wcluster=off"},
    {"write=wait", COMPAT_ALIAS, "sync"},

    {"?(fs|def|root)context=*", COMPAT_FORWARD, NULL},

    /* What happens anyway. */
    {"write=lazy", COMPAT_IGNORE, NULL},
    {"mountvers=[123]", COMPAT_IGNORE, NULL},
    {"subtype=nfschunkfs", COMPAT_IGNORE, NULL},

    {"acl", COMPAT_WARN,
     "the server enforces its ACLs, but they cannot be read or changed here, and the umask applies "
     "even under a default ACL"},

    {"@(vers=|v)4.0", COMPAT_REFUSE, no_nfs_4_0},
    {"rdma", COMPAT_REFUSE, no_rdma},
    {"?(mount)proto=rdma?(6)", COMPAT_REFUSE, no_rdma},
    {"mounthost=*", COMPAT_REFUSE, "MOUNT and NFS must be served by one host; leave it out"},
    {"mountvers=*", COMPAT_REFUSE, "the MOUNT version follows from vers; leave it out"},
    {"softreval", COMPAT_REFUSE, "expired attributes are never served; raise actimeo instead"},
    {"nosymfollow", COMPAT_REFUSE, "libfuse cannot pass it on; set it on a bind mount"},
    {"max_@(read|write)=*", COMPAT_REFUSE, "use rsize and wsize"},
    {"@(uid|gid|umask)=*", COMPAT_REFUSE, no_owner},
    {"@(direct_io|kernel_cache|auto_cache)", COMPAT_REFUSE, use_pagecache},
    {"@(attr|entry|negative)_timeout=*", COMPAT_REFUSE, use_actimeo},
    {"@(fsname|subtype)=*", COMPAT_REFUSE, "mount(8) needs the true source and type"},
    {"@(setuid=*|drop_privileges)", COMPAT_REFUSE, "run nfschunkfs as that user instead"},
};

/* For mount(8) and systemd, without effect on NFS, or for parts of the kernel's client. */
static const char *const meaningless[] = {
    "defaults",
    "_netdev",
    "nofail",
    "user=*",
    "[xX]-*",
    "comment=*",
    "helper=*",
    "uhelper=*",
    "silent",
    "loud",
    "symfollow",
    "noacl",
    "seclabel",
    "fsc=*",
    "nosoftreval",
    "max_connect=*",
    "fatal_neterrors=*",
    "addr=*",
    "mountaddr=*",
    "clientaddr=*",
    "namlen=*",
    "bsize=*",
    "nonempty",
    "big_writes",
    "user_id=*",
    "group_id=*",
};

/* The same, with their "no" and without it. */
static const char *const meaningless_pairs[] = {
    "noauto",       "nouser",      "nousers",          "noowner",    "nogroup",    "noatime",
    "nodiratime",   "norelatime",  "nostrictatime",    "nolazytime", "noiversion", "nomand",
    "noquota",      "nogrpid",     "nointr",           "noposix",    "nofsc",      "nosharecache",
    "noalignwrite", "nomigration", "notrunkdiscovery",
};

static bool matches(const char *pattern, const char *option)
{
    return fnmatch(pattern, option, FNM_EXTMATCH) == 0;
}

const struct compat_option *compat_option_find(const char *option)
{
    static const struct compat_option ignored = {.action = COMPAT_IGNORE};
    for (size_t i = 0; i < ARRAY_LENGTH(words); i++)
        if (matches(words[i].pattern, option))
            return &words[i];
    for (size_t i = 0; i < ARRAY_LENGTH(meaningless); i++)
        if (matches(meaningless[i], option))
            return &ignored;
    for (size_t i = 0; i < ARRAY_LENGTH(meaningless_pairs); i++)
        if (matches(meaningless_pairs[i], option) || matches(meaningless_pairs[i] + 2, option))
            return &ignored;
    return NULL;
}

static void offer_name(struct suggestion *suggestion, const char *pattern)
{
    size_t length = strcspn(pattern, "=?@[");
    if (pattern[length] != '@')
        suggestion_offer(suggestion, pattern, length);
}

void compat_option_suggest(struct suggestion *suggestion)
{
    for (size_t i = 0; i < ARRAY_LENGTH(words); i++)
        if (words[i].action != COMPAT_REFUSE)
            offer_name(suggestion, words[i].pattern);
    for (size_t i = 0; i < ARRAY_LENGTH(meaningless); i++)
        offer_name(suggestion, meaningless[i]);
    for (size_t i = 0; i < ARRAY_LENGTH(meaningless_pairs); i++) {
        offer_name(suggestion, meaningless_pairs[i] + 2);
        offer_name(suggestion, meaningless_pairs[i]);
    }
}
