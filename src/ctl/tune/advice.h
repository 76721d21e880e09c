/* Recommended settings as lines to copy. Free what is returned. */
#pragma once

#include "ctl/mount/mount.h"

/* `mounted` is all that the mount had, and `advised` what should change. */
char *advice_fstab(const struct mount *mount, const struct setting_list *mounted,
                   const struct setting_list *advised);
/* The same for the kernel's client, which has no depth and rounds sizes. */
char *advice_kernel_fstab(const struct mount *mount, const struct setting_list *mounted,
                          const struct setting_list *advised);
/* The kernel client's readahead in KiB; 0 if nothing is advised for reads. */
uint64_t advice_read_ahead_kb(const struct setting_list *advised);
