/* Which of the listed backends a model ends up on. Any thread. */
#ifndef ULNA_SESSION_CHOOSE_H
#define ULNA_SESSION_CHOOSE_H

#include "engine/runtime/model.h"

typedef ulna_status ulna_model_loader(const void *source, const ulna_load_options *options, ulna_model **out,
                                      ulna_error *err);

/* Loads a model, and loads it again without the optional backend if that fails or the two are to be timed.
 * The caller releases *out. On success `err` says for the log what was chosen and why, or is empty.
 * `cancel` ends the trial runs, and may be NULL. */
ulna_status ulna_choose_backends(ulna_model_loader *load, const void *source,
                                 const ulna_load_options *options, const atomic_bool *cancel,
                                 ulna_model **out, ulna_error *err);

#endif
