#pragma once

#include "fs/internal.h"

/* Takes in all writes that wait for memory, whatever the budget. */
void writes_take_deferred(struct fs *fs);
