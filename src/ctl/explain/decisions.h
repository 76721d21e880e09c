/* What the automatic sizes of a mount have settled on lately, and why. */
#pragma once

#include "ctl/mount/mount.h"
#include "ctl/render/document.h"

/* An array of objects, oldest first, for the sizes that are automatic now. */
json_t *decisions_read(const struct mount *mount, const struct setting_list *settings);
void decisions_view(const json_t *decisions, struct document *document);
