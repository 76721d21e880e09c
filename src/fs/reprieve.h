/*
 * Makes looking a name up and opening it one step against a local unlink or rename.
 *
 * We see the two apart, and the file can be removed in between. ESTALE then has the kernel start
 * over, but only once. So that the second try cannot lose too, for a while after such a race each
 * removed file is treated as open, and lives on briefly under a silly name.
 */
#pragma once

#include "fs/operation.h"

/* True while a name of the request's node is being removed: `again` is then called later. */
bool reprieve_postpones(struct request *request, request_step *again);
/* Finishes the request with ESTALE, once no removal that could spoil the second try is under way.
 */
void reprieve_fail(struct request *request);
/* The node has proved to be gone, which is a lost race if we removed it. */
void reprieve_note_stale(struct node *node);
/* Before a name of `victim` is removed: holds it open, if there has just been a race. */
void reprieve_consider(struct node *victim, const struct cred *cred);
/* These bracket the removal of a name from a file that is not open. */
void reprieve_begin_removal(struct node *victim);
void reprieve_end_removal(struct fs *fs);
/* Lets all reprieved files go now. */
void reprieves_end(struct fs *fs);
