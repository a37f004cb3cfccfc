/* Loads a chain from its NAME.conf, with its members from the same folder. The daemon has no need of this, as
 * its chains share the models that it serves. */
#ifndef ULNA_SESSION_CHAIN_FILES_H
#define ULNA_SESSION_CHAIN_FILES_H

#include "engine/session/session.h"

/* Gives a member, which has its name and path, its settings and backends. Their text goes to `region`. */
typedef ulna_status ulna_member_settler(const void *context, ulna_session_source *member, ulna_region *region,
                                        ulna_error *err);

/* As ulna_session_load, for a source that may be a chain. A member's source starts as a copy of the chain's.
 */
ulna_status ulna_session_load_any(const ulna_session_source *source, ulna_member_settler *settle,
                                  const void *context, ulna_session **out, ulna_error *err);

#endif
