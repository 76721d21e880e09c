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

static bool in_group(const struct cred *cred, uint32_t gid)
{
    for (uint32_t i = 0; i < cred->group_count; i++)
        if (cred->groups[i] == gid)
            return true;
    return cred->gid == gid;
}

unsigned rights_by_mode(const struct cred *cred, const struct attr *attr)
{
    mode_t bits = attr->mode;
    if (cred->uid == 0)
        bits = S_IROTH | S_IWOTH | (S_ISDIR(bits) || (bits & 0111) ? S_IXOTH : 0);
    else if (cred->uid == attr->uid)
        bits >>= 6;
    else if (in_group(cred, attr->gid))
        bits >>= 3;

    unsigned rights = bits & S_IROTH ? RIGHT_READ : 0;
    if (bits & S_IWOTH)
        rights |= RIGHT_MODIFY | RIGHT_EXTEND | (S_ISDIR(attr->mode) ? RIGHT_DELETE : 0U);
    if (bits & S_IXOTH)
        rights |= S_ISDIR(attr->mode) ? RIGHT_LOOKUP : RIGHT_EXECUTE;
    return rights;
}
