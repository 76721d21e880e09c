/* Where the user of this process may have a ticket. Only a helper asks. */
#pragma once

#include <gssapi/gssapi.h>

#include "base/util.h"

/* Takes over `credential`, or hears why there is none. True ends the search. */
typedef bool ticket_taker(void *context, gss_cred_id_t credential, OM_uint32 major,
                          OM_uint32 minor);

/* Offers each, best first: for root those of the keytab, then the user's credential caches. */
void tickets_offer(ticket_taker *take, void *context);
