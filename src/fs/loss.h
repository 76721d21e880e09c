/*
 * Written data that could not be delivered, and who hears of it.
 *
 * Each file that is open at the time gets the error once from write, and from each close until an
 * fsync has reported it. The node keeps the error as well, for files opened later, until somebody
 * has certainly heard: from write, from fsync, or from the last close of a file.
 */
#pragma once

#include "fs/internal.h"

/* For struct file_events. */
void loss_note(void *owner, struct range range, int error);

/* These give 0 or the error, which their caller passes to an application. */
int loss_tell_write(struct open_file *open);
int loss_tell_fsync(struct open_file *open);
int loss_tell_close(struct open_file *open, pid_t closer);

/* The kernel has let go of the file. */
void loss_note_release(struct open_file *open);
void loss_log(struct open_node *open_node);
