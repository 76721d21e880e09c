/* Reading a node's attributes, and the text of a symbolic link. */
#pragma once

#include "fs/operation.h"

/* Finishes the request with its node's attributes, or with the error in the call. */
void attr_reply(struct request *request);
