/* A chain is a model made of others. The first finds regions in a picture. Each region is cut from the
 * picture at full size and given to the next models, whose results join the detection. When one of those is a
 * detector itself, the models after it get its regions instead. */
#ifndef ULNA_SESSION_CHAIN_H
#define ULNA_SESSION_CHAIN_H

#include "engine/session/session.h"

enum { ULNA_MAX_CHAIN_MEMBERS = 16 };

/* A chain's settings hold `chain`, with no more members than that, and no other key. */
ulna_status ulna_chain_check_settings(const ulna_model_settings *settings, ulna_error *err);

/* Before a member is looked for, call it for each chain around it. The nearest has the depth 1. */
ulna_status ulna_chain_check_nesting(const char *chain, const char *member, size_t depth, ulna_error *err);

/* The session retains its members, and has the `model`, `info` and `task` of the first. A member that is a
 * chain stands for its own members. The caller releases *out. */
ulna_status ulna_session_chain(const char *name, ulna_session *const *members, size_t count,
                               ulna_session **out, ulna_error *err);

/* One step: the first model, or a later one on one region. */
ulna_status ulna_chain_step(ulna_inference *inference, ulna_session *chain, ulna_runner *runner,
                            const ulna_run_options *options, ulna_error *err);

/* The bytes that a chain takes for a request beyond what its first model does. */
uint64_t ulna_chain_memory(const ulna_request *request);

#endif
