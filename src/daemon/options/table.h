/* The options that are fixed at mount time: one table for parsing, help and `settings`. */
#pragma once

#include <limits.h>
#include <stdio.h>

#include "base/error.h"
#include "daemon/options/suggest.h"

/* The value of an option that was not given and whose default depends on others. */
#define UNSET UINT_MAX

/* Bytes in a list of options. The kernel's client takes no more either. */
enum { OPTIONS_MAX = 4096 };

enum version_choice { VERS_2, VERS_3, VERS_4, VERS_4_1, VERS_4_2 };
enum netid { NETID_TCP, NETID_UDP, NETID_TCP6, NETID_UDP6 };
enum local_lock { LOCAL_LOCK_NONE, LOCAL_LOCK_FLOCK, LOCAL_LOCK_POSIX, LOCAL_LOCK_ALL };
enum xprtsec { XPRTSEC_NONE, XPRTSEC_TLS, XPRTSEC_MTLS };
enum tls_start { TLS_START_PROBE, TLS_START_CONNECT };

/* Each is a number in nfs(5)'s unit, 0 or 1 for a flag, the index of a word, or a text's place. */
struct option_values {
    unsigned vers;
    unsigned minorversion;
    unsigned proto;
    unsigned port;
    unsigned mountproto;
    unsigned mountport;
    unsigned nconnect;
    unsigned resvport;
    unsigned sec;
    unsigned xprtsec;
    unsigned tls_start;
    unsigned tls_name;
    unsigned tls_ca;
    unsigned tls_cert;
    unsigned tls_key;
    unsigned recovery;
    unsigned timeo;
    unsigned retrans;
    unsigned retry;
    unsigned bg;
    unsigned ac;
    unsigned rdirplus;
    unsigned lock;
    unsigned local_lock;
    unsigned ro;
    unsigned sync;
    unsigned dirsync;
    unsigned suid;
    unsigned dev;
    unsigned exec;
    unsigned allow_other;
    unsigned allow_root;
    unsigned default_permissions;
    unsigned auto_unmount;
    unsigned sloppy;
    unsigned remount;
    unsigned debug;

    uint64_t given; /* A bit for each row of the table. */
    /* One after another, each with its terminator. The place 0 is for none. */
    char texts[OPTIONS_MAX];
    unsigned texts_end;
};

/* Null if the option was not given. */
static inline const char *option_text(const struct option_values *values, unsigned place)
{
    return place ? values->texts + place : NULL;
}

enum option_form {
    OPTION_NUMBER, /* name=N */
    OPTION_CHOICE, /* name=WORD */
    OPTION_TEXT,   /* name=TEXT. Its one word stands for that in the help. */
    OPTION_WORD,   /* WORD alone */
    OPTION_FLAG,   /* The same, with two words: off, which may be empty, and on. */
};

struct mount_option {
    const char *name;
    size_t offset;            /* In struct option_values. */
    const char *const *words; /* In the order of their values, then null. */
    const char *help;
    enum option_form form;
    unsigned min;
    unsigned max;
    unsigned initial;
    bool unlisted; /* Left out of `settings`, as the daemon does not keep it. */
};

struct option_values option_values_default(void);
/* The option that `name` spells, as its name or as one of its lone words; null if none. */
const struct mount_option *option_find(const char *name);
/* `value` is null if there was no equals sign. */
bool option_set(const struct mount_option *option, const char *name, const char *value,
                struct option_values *values, struct error *error);
void option_table_suggest(struct suggestion *suggestion);

void option_table_print_help(FILE *out);
void option_table_print_settings(const struct option_values *values, FILE *out);
/* Fails if an option was given that differs from what a mount's `settings` show, and is fixed. */
bool option_table_check_remount(const struct option_values *values, const char *settings,
                                struct error *error);
