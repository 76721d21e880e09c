#pragma once

#include "fs/internal.h"

/* Releases those that the kernel never will. */
void directories_release_all(struct fs *fs);
