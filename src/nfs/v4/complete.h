/* The end of a call that finds or changes names: what the reply left out, or left in doubt. */
#pragma once

#include "nfs/v4/request.h"

request_builder build_getattr;
request_builder build_lookup;
request_builder build_readlink;

/* Looks a name up in `extra`. */
void lookup_extra(struct request4 *request, const struct handle *dir, const char *name,
                  request_step *then);
/* Gives the call the object that was found there. */
void adopt_found(struct request4 *request);

/* Sets `has_before` if nobody else can have changed the directory up to `info->after`. */
void note_directory_change(struct change_info *info, const struct directory_change *change);

/* Judges an error that the call may have caused itself, fetches the results that backend/call.h
 * promises, and goes on to `finally` or the caller. */
void request_complete(struct request4 *request, int outcome);
