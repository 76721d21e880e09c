#include "backend/attr.h"

void new_attr_merge(struct new_attr *set, const struct new_attr *later)
{
    static const unsigned atime = SET_ATIME | SET_ATIME_NOW;
    static const unsigned mtime = SET_MTIME | SET_MTIME_NOW;
    unsigned fields = later->fields;
    set->fields &= ~((fields & atime ? atime : 0) | (fields & mtime ? mtime : 0));
    set->fields |= fields;
    set->mode = fields & SET_MODE ? later->mode : set->mode;
    set->atime = fields & SET_ATIME ? later->atime : set->atime;
    set->mtime = fields & SET_MTIME ? later->mtime : set->mtime;
}

void new_attr_apply(struct attr *attr, const struct new_attr *set)
{
    if (set->fields & SET_MODE)
        attr->mode = (attr->mode & S_IFMT) | set->mode;
    if (set->fields & SET_ATIME)
        attr->atime = set->atime;
    if (set->fields & SET_MTIME)
        attr->mtime = set->mtime;
}
