/* A detection as a picture of its own, for the next model of a chain. */
#ifndef ULNA_TASKS_REGION_OF_H
#define ULNA_TASKS_REGION_OF_H

#include "engine/tasks/family.h"

/* False when its box holds no pixel of the picture. */
bool ulna_has_region(const ulna_finding *finding);

/* Cuts it from the whole picture: aligned if it is a face, straightened if it has corners, and otherwise as
 * its box is. `cut` lives as long as `pixels` and `memory`. *quad is where it lies on the picture. */
ulna_status ulna_cut_region(const ulna_pixels *pixels, ulna_orientation orientation,
                            const ulna_finding *finding, const ulna_task *finder, const ulna_task *reader,
                            ulna_region *memory, ulna_picture *cut, ulna_quad *quad, ulna_error *err);

/* Moves what was found in such a region to its place on the whole picture. */
ulna_status ulna_move_out_of_region(ulna_result *result, const ulna_quad *quad, const ulna_placement *whole,
                                    ulna_error *err);

#endif
