/* Answers a request with a session, in steps. A step is one run of the model: prepare, run, interpret.
 * Between two steps, a caller may do other work with the runner. */
#ifndef ULNA_SESSION_INFERENCE_H
#define ULNA_SESSION_INFERENCE_H

#include "engine/session/session.h"

/* Refuses a request for what the model does not give. Both must outlive the inference, which the caller ends,
 * after a failure too. */
ulna_status ulna_inference_begin(ulna_inference *inference, const ulna_session *session,
                                 const ulna_request *request, ulna_error *err);

/* The bytes that its steps will take for decoding, judged from headers and counts alone. */
size_t ulna_inference_memory(const ulna_session *session, const ulna_request *request);

/* Takes the next step. The result is whole once `has_more_steps` is false. */
ulna_status ulna_inference_step(ulna_inference *inference, ulna_session *session, ulna_runner *runner,
                                const ulna_run_options *options, ulna_error *err);

/* Frees all, with the result unless the caller has set that to NULL. Accepts a zeroed struct. */
void ulna_inference_end(ulna_inference *inference);

/* All steps. The caller frees *result. */
ulna_status ulna_infer(ulna_session *session, const ulna_request *request, ulna_runner *runner,
                       const ulna_run_options *options, ulna_result **result, ulna_error *err);

#endif
