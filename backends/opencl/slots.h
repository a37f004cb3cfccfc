/* Gives the tensors of a segment their memory on the device. For compiler.c, which calls these in this order.
 */
#ifndef ULNA_OPENCL_SLOTS_H
#define ULNA_OPENCL_SLOTS_H

#include "backends/opencl/compiler.h"

/* Records which tensors the segment produces, and which are views. The caller frees compiler->values. */
ulna_status ulna_cl_scan_tensors(ulna_cl_compiler *compiler, ulna_error *err);

/* The tensor that owns this one's memory: itself, unless it is a view within the segment. */
const ulna_tensor *ulna_cl_owner_of(const ulna_cl_compiler *compiler, const ulna_tensor *tensor);

/* For the launch that is being added. NULL when memory runs out. */
const ulna_cl_slot *ulna_cl_use_slot(ulna_cl_compiler *compiler, const ulna_tensor *owner);

/* Decides which slots are downloaded, and packs the others into the arena. */
ulna_status ulna_cl_place_slots(const ulna_cl_compiler *compiler, ulna_error *err);

#endif
