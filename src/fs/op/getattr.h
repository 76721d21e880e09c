#pragma once

#include "fs/operation.h"

/* Finishes the operation with its node's attributes, or with the error in the call. */
void getattr_reply(struct fs_op *op);
