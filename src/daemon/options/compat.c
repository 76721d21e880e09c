#include "daemon/options/compat.h"

#include <fnmatch.h>
#include <string.h>

static const char no_v4[] = "NFSv4 is not supported; use vers=3, or the kernel's client";
static const char no_rdma[] = "RDMA is not supported; use proto=tcp, or the kernel's client";
static const char no_owner[] = "owners and modes come from the server; leave it out";
static const char use_pagecache[] = "use pagecache=on or pagecache=off";
static const char use_actimeo[] = "use actimeo and lookupcache";

/* The first match counts. Patterns are extended: @(a|b) is either, ?(a) is optional. */
static const struct dialect_word words[] = {
    {"nfsvers=*", DIALECT_ALIAS, "vers="},
    {"v2", DIALECT_ALIAS, "vers=2"},
    {"v3", DIALECT_ALIAS, "vers=3"},
    {"tcp", DIALECT_ALIAS, "proto=tcp"},
    {"udp", DIALECT_ALIAS, "proto=udp"},
    {"actimeo?(=*)", DIALECT_ALIAS, "acregmin=,acregmax=,acdirmin=,acdirmax="},
    {"lookupcache=pos", DIALECT_ALIAS, "lookupcache=positive"},
    {"rdirplus=force", DIALECT_ALIAS, "rdirplus"},
    {"rdirplus=none", DIALECT_ALIAS, "nordirplus"},
    {"write=eager", DIALECT_ALIAS, "wcluster=off"},
    {"write=wait", DIALECT_ALIAS, "sync"},

    {"?(fs|def|root)context=*", DIALECT_FORWARD, NULL},

    /* What happens anyway. */
    {"sec=?(*:)sys?(:*)", DIALECT_IGNORE, NULL},
    {"xprtsec=none", DIALECT_IGNORE, NULL},
    {"write=lazy", DIALECT_IGNORE, NULL},
    {"mountvers=[123]", DIALECT_IGNORE, NULL},
    {"minorversion=0", DIALECT_IGNORE, NULL},
    {"subtype=nfschunkfs", DIALECT_IGNORE, NULL},

    {"vers=4*", DIALECT_REFUSE, no_v4},
    {"v4?(.*)", DIALECT_REFUSE, no_v4},
    {"minorversion=*", DIALECT_REFUSE, no_v4},
    {"sec=*krb5*", DIALECT_REFUSE,
     "Kerberos is not supported; use sec=sys, or the kernel's client"},
    {"sec?(=*)", DIALECT_REFUSE, "only sec=sys is supported"},
    {"xprtsec?(=*)", DIALECT_REFUSE, "TLS is not supported; use the kernel's client, or a tunnel"},
    {"rdma", DIALECT_REFUSE, no_rdma},
    {"?(mount)proto=rdma?(6)", DIALECT_REFUSE, no_rdma},
    {"mounthost=*", DIALECT_REFUSE, "MOUNT and NFS must be served by one host; leave it out"},
    {"mountvers=*", DIALECT_REFUSE, "the MOUNT version follows from vers; leave it out"},
    {"softreval", DIALECT_REFUSE, "expired attributes are never served; raise actimeo instead"},
    {"nosymfollow", DIALECT_REFUSE, "libfuse cannot pass it on; set it on a bind mount"},
    {"max_@(read|write)=*", DIALECT_REFUSE, "use rsize and wsize"},
    {"@(uid|gid|umask)=*", DIALECT_REFUSE, no_owner},
    {"@(direct_io|kernel_cache|auto_cache)", DIALECT_REFUSE, use_pagecache},
    {"@(attr|entry|negative)_timeout=*", DIALECT_REFUSE, use_actimeo},
    {"@(fsname|subtype)=*", DIALECT_REFUSE, "mount(8) needs the true source and type"},
    {"@(setuid=*|drop_privileges)", DIALECT_REFUSE, "run nfschunkfs as that user instead"},
};

/* For mount(8) and systemd, without effect on NFS, or for parts of the kernel's client. */
static const char *const meaningless[] = {
    "defaults",
    "auto",
    "noauto",
    "_netdev",
    "nofail",
    "user",
    "user=*",
    "nouser",
    "users",
    "nousers",
    "owner",
    "noowner",
    "group",
    "nogroup",
    "[xX]-*",
    "comment=*",
    "helper=*",
    "uhelper=*",
    "silent",
    "loud",
    "atime",
    "noatime",
    "diratime",
    "nodiratime",
    "relatime",
    "norelatime",
    "strictatime",
    "nostrictatime",
    "lazytime",
    "nolazytime",
    "iversion",
    "noiversion",
    "mand",
    "nomand",
    "symfollow",
    "seclabel",
    "quota",
    "noquota",
    "grpid",
    "nogrpid",
    "intr",
    "nointr",
    "acl",
    "noacl",
    "posix",
    "noposix",
    "fsc",
    "fsc=*",
    "nofsc",
    "sharecache",
    "nosharecache",
    "nosoftreval",
    "alignwrite",
    "noalignwrite",
    "migration",
    "nomigration",
    "trunkdiscovery",
    "notrunkdiscovery",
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

static bool matches(const char *pattern, const char *option)
{
    return fnmatch(pattern, option, FNM_EXTMATCH) == 0;
}

const struct dialect_word *dialect_find(const char *option)
{
    static const struct dialect_word ignored = {.action = DIALECT_IGNORE};
    for (size_t i = 0; i < ARRAY_LENGTH(words); i++)
        if (matches(words[i].pattern, option))
            return &words[i];
    for (size_t i = 0; i < ARRAY_LENGTH(meaningless); i++)
        if (matches(meaningless[i], option))
            return &ignored;
    return NULL;
}

static void offer_name(struct suggestion *suggestion, const char *pattern)
{
    size_t length = strcspn(pattern, "=?@[");
    if (pattern[length] != '@')
        suggestion_offer(suggestion, pattern, length);
}

void dialect_suggest(struct suggestion *suggestion)
{
    for (size_t i = 0; i < ARRAY_LENGTH(words); i++)
        if (words[i].action != DIALECT_REFUSE)
            offer_name(suggestion, words[i].pattern);
    for (size_t i = 0; i < ARRAY_LENGTH(meaningless); i++)
        offer_name(suggestion, meaningless[i]);
}
