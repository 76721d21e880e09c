/* Words that nfs(5), mount(8) and FUSE know, and that have no setting of their own here. */
#pragma once

#include "daemon/options/suggest.h"

enum compat_action {
    COMPAT_IGNORE,
    COMPAT_WARN,    /* Ignored too, and `text` says what the user goes without. */
    COMPAT_ALIAS,   /* `text` lists what it stands for; a trailing = takes over the value. */
    COMPAT_FORWARD, /* To the kernel, through libfuse. */
    COMPAT_REFUSE,  /* `text` says why, and what to do. */
};

struct compat_option {
    const char *pattern; /* For fnmatch, against the option with its value. */
    enum compat_action action;
    const char *text;
};

/* Null if `option` is none of them. */
const struct compat_option *compat_option_find(const char *option);
void compat_option_suggest(struct suggestion *suggestion);

extern const char no_nfs_4_0[];
