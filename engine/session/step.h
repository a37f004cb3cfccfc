/* One run of one model for a request: prepare, run, interpret. */
#ifndef ULNA_SESSION_STEP_H
#define ULNA_SESSION_STEP_H

#include "engine/session/session.h"

/* The first part alone, for a caller that runs the model itself. */
ulna_status ulna_step_prepare(ulna_inference *inference, ulna_error *err);

/* All three. `session` is that of the inference's task. */
ulna_status ulna_step_take(ulna_inference *inference, ulna_session *session, ulna_runner *runner,
                           const ulna_run_options *options, ulna_error *err);

#endif
