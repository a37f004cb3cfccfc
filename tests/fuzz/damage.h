/* Seeded damage to a file. */
#ifndef ULNA_TESTS_FUZZ_DAMAGE_H
#define ULNA_TESTS_FUZZ_DAMAGE_H

#include "engine/base/buffer.h"

/* A copy of a file that is not empty: cut short for one seed in five, else with one to three bytes changed.
 * It has no room to spare, so that a read past its end shows. The caller frees it. */
ulna_bytes fuzz_damaged_copy(ulna_bytes file, uint64_t seed);

#endif
