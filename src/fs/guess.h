/* The calls that nobody has asked for yet. Their errors are dropped: whoever asks will meet them.
 */
#pragma once

#include "fs/internal.h"

/* Whether few enough are on their way for another. Each that ends runs the prefetcher's pump. */
bool guess_has_room(const struct fs *fs);
/* Whether it is a small file of which neither we nor the kernel have anything. */
bool guess_lacks_data(const struct node *file);
/* Whether the user could not yet open it without asking. */
bool guess_lacks_rights(const struct node *node, const struct cred *cred);

void guess_rights(struct node *node, const struct cred *cred);
void guess_data(struct node *file, const struct cred *cred, bool with_rights);
/* One page, which continues the kept listing if that is unfinished. */
void guess_page(struct node *dir, const struct cred *cred);
