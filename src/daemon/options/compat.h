/* Words that nfs(5), mount(8) and FUSE know, and that have no setting of their own here. */
#pragma once

#include "daemon/options/suggest.h"

enum dialect_action {
    DIALECT_IGNORE,
    DIALECT_ALIAS,   /* `text` lists what it stands for; a trailing = takes over the value. */
    DIALECT_FORWARD, /* To the kernel, through libfuse. */
    DIALECT_REFUSE,  /* `text` says why, and what to do. */
};

struct dialect_word {
    const char *pattern; /* For fnmatch, against the option with its value. */
    enum dialect_action action;
    const char *text;
};

/* Null if `option` is none of them. */
const struct dialect_word *dialect_find(const char *option);
void dialect_suggest(struct suggestion *suggestion);
