/* Packs buffers into one arena: those that are never alive together may share memory. */
#ifndef ULNA_RUNTIME_ARENA_H
#define ULNA_RUNTIME_ARENA_H

#include <stddef.h>
#include <stdint.h>

#include "engine/base/error.h"

typedef struct {
    uint64_t size;
    size_t first, last; /* the steps that need it, both included */
    uint64_t offset;    /* the result; aligned */
} ulna_arena_block;

/* `buffers` are in order of their first step. */
ulna_status ulna_arena_plan(ulna_arena_block *buffers, size_t count, uint64_t *arena_size, ulna_error *err);

#endif
