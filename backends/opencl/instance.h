/* What one run at a time needs of a segment: a queue, buffers, and kernel objects with their arguments set.
 * Workers share nothing else that changes, so they need no lock. */
#ifndef ULNA_OPENCL_INSTANCE_H
#define ULNA_OPENCL_INSTANCE_H

#include "backends/opencl/segment.h"

typedef struct ulna_cl_instance ulna_cl_instance;

ulna_status ulna_cl_instance_open(const ulna_cl_segment *segment, ulna_cl_instance **out, ulna_error *err);
void ulna_cl_instance_close(ulna_cl_instance *instance);

/* Runs one launch alone with work-groups of this size, and gives its time on the device. */
ulna_status ulna_cl_instance_time(ulna_cl_instance *instance, const ulna_cl_launch *launch,
                                  const size_t group[2], uint64_t *ns, ulna_error *err);

/* Each sets up a step to run one part of a segment: its upload, one layer's launches, or its download. */
void ulna_cl_make_upload(ulna_step *step, ulna_cl_segment *segment);
void ulna_cl_make_launches(ulna_step *step, ulna_cl_step *state);
void ulna_cl_make_download(ulna_step *step, ulna_cl_segment *segment);

#endif
