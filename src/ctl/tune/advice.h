/* Recommended settings as lines to copy. Free what is returned. */
#pragma once

#include "ctl/mount/mount.h"

/* `mounted` is all that the mount had, and `advised` what should change. */
char *advice_fstab(const struct mount *mount, const struct setting_list *mounted,
                   const struct setting_list *advised);
/* Whether the kernel's client would use that "rsize" or "wsize" of `changed` as it is. */
bool advice_kernel_takes(const struct setting_list *mounted, const struct setting_list *changed,
                         const char *name);
/* The line for that client, which has no depth. It leaves out a size that would be rounded. */
char *advice_kernel_fstab(const struct mount *mount, const struct setting_list *mounted,
                          const struct setting_list *advised);
/* The kernel client's readahead in KiB; 0 if nothing is advised for reads. */
uint64_t advice_read_ahead_kb(const struct setting_list *advised);
