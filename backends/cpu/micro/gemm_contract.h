/* What every GEMM kernel requires of its arguments, as asserts. */
#ifndef ULNA_CPU_MICRO_GEMM_CONTRACT_H
#define ULNA_CPU_MICRO_GEMM_CONTRACT_H

static inline bool has_whole_units(const ulna_panel *panel, size_t unit_bytes)
{
    for (size_t i = 0; i < panel->segment_count; i++)
        if (panel->segments[i].size <= 0 || (size_t)panel->segments[i].size % unit_bytes != 0)
            return false;
    return true;
}

#define ASSERT_GEMM_CONTRACT(args, max_columns, unit_bytes)                                      \
    do {                                                                                         \
        assert((args)->panel && (args)->input && (args)->output && (args)->epilogue);            \
        assert((args)->row_offsets && (args)->tap_offsets);                                      \
        assert((args)->rows >= 1);                                                               \
        assert((args)->panel->bias && (args)->panel->weights && (args)->panel->segments);        \
        assert((uintptr_t)(args)->panel->bias % sizeof(float) == 0);                             \
        assert((args)->panel->columns >= 1 && (args)->panel->columns <= (size_t)(max_columns));  \
        assert((args)->panel->segment_count >= 1 && has_whole_units((args)->panel, unit_bytes)); \
    } while (0)

#endif
