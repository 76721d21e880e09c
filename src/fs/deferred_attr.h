/*
 * Changes of attributes that nobody waits for, on a file that its creator still has open.
 *
 * They are those that the server has no ground to refuse: the caller owns the file, and the server
 * has let an owner make such a change before. All go in one SETATTR, after the data, at the first
 * flush or after dirty_age. Should it fail after all, that is reported like a loss of data.
 */
#pragma once

#include "fs/operation.h"

/* The server has made this change for `cred`. */
void deferred_attr_note_success(const struct node *node, const struct cred *cred, unsigned fields);
/* Starts to set the `fields` that an exclusive create with `flags` has left unset. False if the
 * caller must see to that, and wait. */
bool deferred_attr_finish_create(struct open_file *open, unsigned fields, mode_t mode, int flags);
/* Takes the change over, or finds that it changes nothing. False if the caller must make it. */
bool deferred_attr_take(struct node *node, const struct cred *cred, const struct new_attr *set);
/* A write stamps the file later than any time that was set before it. */
void deferred_attr_note_write(struct node *node);
