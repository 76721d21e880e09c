#include "stats/proc.h"

const char *proc_name(enum proc proc)
{
    static const char *const names[PROC_COUNT] = {
        "null",   "getattr", "setattr", "lookup",      "access", "readlink", "read",
        "write",  "create",  "mkdir",   "symlink",     "mknod",  "remove",   "rmdir",
        "rename", "link",    "readdir", "readdirplus", "fsstat", "fsinfo",   "pathconf",
        "commit", "lock",    "unlock",  "testlock",
    };
    return names[proc];
}
