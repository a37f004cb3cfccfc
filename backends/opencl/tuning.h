/* The sizes of work-groups. They change a kernel's speed, never its results. Any thread. */
#ifndef ULNA_OPENCL_TUNING_H
#define ULNA_OPENCL_TUNING_H

#include "backends/opencl/segment.h"

/* Sets the launch's group: the tuned one if the cache has it, else the default that suits its grid. */
void ulna_cl_choose_group(ulna_cl_device *device, ulna_cl_launch *launch);

/* Times each launch with many groups, gives it the fastest, and saves them in the cache. */
ulna_status ulna_cl_tune(ulna_cl_segment *segment, ulna_error *err);

#endif
