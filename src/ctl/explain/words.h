/* A verdict in plain words. Free what is returned. */
#pragma once

#include "ctl/explain/verdict.h"
#include "ctl/mount/setting_list.h"

/* Where the time went. */
char *verdict_account(const struct verdict *verdict);
/* Which setting would help, or that none will. The model's settings are never looked at. */
char *verdict_advice(const struct verdict *verdict, const struct setting_list *settings);
