/* The name cache, of bounded size. It holds no node: a name goes when its node does. */
#pragma once

#include "meta/node.h"

/* Whether the name is cached; `*child` is then null if it is known not to exist. How far the
 * directory can be trusted is the caller's concern. */
bool names_find(struct node *dir, const char *text, struct node **child);
/* A null `child` says that the name does not exist. */
void names_set(struct node *dir, const char *text, struct node *child);
void names_remove(struct node *dir, const char *text);
/* Removes every name of `child`. */
void names_forget(struct node *child);
void names_clear(struct meta *meta);
