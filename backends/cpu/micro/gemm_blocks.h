/* The GEMM of rows and weights that are quantized in blocks. It follows gemm.h in a family's source file, and
 * shares its gemm_accumulate. A block's integer sums take all the registers, so the totals stay in memory. */

INLINE void block_tile(const ulna_block_gemm_args *args, size_t first, size_t valid, const int rows,
                       const int vectors)
{
    const size_t width = (size_t)vectors * LANES, blocks = args->block_count;
    const ptrdiff_t block_bytes = (ptrdiff_t)args->block_bytes;
    const uint8_t *input[ULNA_MAX_TILE_ROWS], *weights = args->weights;
    UNROLLED
    for (int r = 0; r < rows; r++)
        input[r] = args->input + (first + ((size_t)r < valid ? (size_t)r : 0)) * blocks * args->block_bytes;
    gemm_prefetch nothing = {(uintptr_t)weights, 0};
    for (size_t block = 0; block < blocks; block++) {
        const float *scales = (const float *)(args->weight_terms + block * args->block_stride),
                    *offsets = scales + width;
        gemm_sums sums;
        UNROLLED
        for (int r = 0; r < GEMM_SUM_ROWS(rows); r++) {
            UNROLLED
            for (int v = 0; v < vectors; v++)
                sums[r][v] = (vi)vf_load(offsets + width + (size_t)v * LANES);
        }
        GEMM_EXCHANGE(sums, rows, vectors);
        const ptrdiff_t from = (ptrdiff_t)block * block_bytes;
        weights = gemm_accumulate(sums, rows, vectors, input, from, from + block_bytes, weights, &nothing);
        GEMM_EXCHANGE(sums, rows, vectors);

        const float *terms = args->input_terms + 2 * (first * blocks + block);
        float *totals = args->output + first * width;
        UNROLLED
        for (int r = 0; r < rows; r++, terms += 2 * blocks, totals += width) {
            if ((size_t)r >= valid)
                break;
            const vf scale = vf_splat(terms[0]), sum = vf_splat(terms[1]);
            UNROLLED
            for (size_t at = 0; at < width; at += LANES) {
                const vf total = vf_fma(vf_load(offsets + at), sum, vf_load(totals + at));
                vf_store(totals + at,
                         vf_fma(vf_from(sums[r][at / LANES]), vf_load(scales + at) * scale, total));
            }
        }
    }
}

INLINE void block_panel(const ulna_block_gemm_args args, const int vectors)
{
    const int rows = GEMM_ROWS(vectors);
    size_t first = 0;
    for (; first + 2 < args.rows; first += (size_t)rows)
        block_tile(&args, first, args.rows - first, rows, vectors);
    for (; first < args.rows; first++)
        block_tile(&args, first, 1, 1, vectors);
}

/* Only the widest panel and the narrowest have code. */
static void gemm_run_blocks(const ulna_block_gemm_args *args)
{
    assert(args->block_bytes % GEMM_UNIT_BYTES == 0 && (args->vectors == GEMM_VECTORS || args->vectors == 1));
    if (args->vectors == GEMM_VECTORS)
        block_panel(*args, GEMM_VECTORS);
    else
        block_panel(*args, 1);
}
