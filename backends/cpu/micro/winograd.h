/* Winograd's transforms F(2x2, 3x3) and F(4x4, 3x3), at the points 0, 1, -1, (2, -2,) infinity. */
#include "backends/cpu/micro/ending.h"

INLINE void winograd_spread(vf d[6], const int size)
{
    const vf d0 = d[0], d1 = d[1], d2 = d[2], d3 = d[3];
    if (size == 2) {
        d[0] = d0 - d2;
        d[1] = d1 + d2;
        d[2] = d2 - d1;
        d[3] = d3 - d1;
        return;
    }
    const vf four = vf_splat(4), two = vf_splat(2);
    const vf even_1 = vf_fma(-four, d2, d[4]), odd_1 = vf_fma(-four, d1, d3), even_2 = d[4] - d2,
             odd_2 = d3 - d1;
    d[0] = vf_fma(four, d0 - d2, even_2);
    d[5] = vf_fma(-four, odd_2, d[5] - d3);
    d[1] = even_1 + odd_1;
    d[2] = even_1 - odd_1;
    d[3] = vf_fma(two, odd_2, even_2);
    d[4] = vf_fma(-two, odd_2, even_2);
}

INLINE void winograd_gather(vf m[6], const int size)
{
    const vf even_1 = m[1] + m[2], odd_1 = m[1] - m[2];
    if (size == 2) {
        m[0] += even_1;
        m[1] = odd_1 + m[3];
        return;
    }
    const vf even_2 = m[3] + m[4], odd_2 = m[3] - m[4];
    m[0] += even_1 + even_2;
    m[1] = vf_fma(vf_splat(2), odd_2, odd_1);
    m[2] = vf_fma(vf_splat(4), even_2, even_1);
    m[3] = vf_fma(vf_splat(8), odd_2, odd_1 + m[5]);
}

INLINE void winograd_input(const ulna_winograd_job job, const int size, const bool whole)
{
    const int side = size + 2;
    for (size_t at = 0; at < job.channels * sizeof(float); at += VECTOR_BYTES) {
        vf tile[6][6], line[6];
        UNROLLED
        for (int y = 0; y < side; y++) {
            const uint8_t *pixel = job.image + job.offset + (size_t)y * job.row_stride + at;
            const bool row_inside = whole || (y >= job.first_row && y < job.end_row);
            UNROLLED
            for (int x = 0; x < side; x++, pixel += job.pixel_stride)
                tile[y][x] = row_inside && (whole || (x >= job.first_column && x < job.end_column))
                                 ? vf_load(pixel)
                                 : vf_splat(0);
            winograd_spread(tile[y], size);
        }
        uint8_t *point = job.points + at;
        UNROLLED
        for (int x = 0; x < side; x++) {
            UNROLLED
            for (int y = 0; y < side; y++)
                line[y] = tile[y][x];
            winograd_spread(line, size);
            UNROLLED
            for (int y = 0; y < side; y++, point += job.point_stride)
                vf_store(point, line[y]);
        }
    }
}

INLINE void winograd_output(const ulna_winograd_job job, const int size, const bool whole)
{
    const int side = size + 2;
    for (size_t channel = 0; channel < job.channels; channel += LANES) {
        vf tile[6][6], line[6];
        const uint8_t *point = job.points + channel * sizeof(float);
        UNROLLED
        for (int x = 0; x < side; x++) {
            UNROLLED
            for (int y = 0; y < side; y++, point += job.point_stride)
                tile[x][y] = vf_load(point);
            winograd_gather(tile[x], size);
        }
        const vf bias = vf_load(job.bias + channel);
        UNROLLED
        for (int y = 0; y < size; y++) {
            if (!whole && y >= job.end_row)
                break;
            UNROLLED
            for (int x = 0; x < side; x++)
                line[x] = tile[x][y];
            line[1] += bias; /* point 1 goes once into every output */
            winograd_gather(line, size);
            size_t at = (size_t)job.offset + (size_t)y * job.row_stride + channel * sizeof(float);
            UNROLLED
            for (int x = 0; x < size; x++, at += job.pixel_stride) {
                if (!whole && x >= job.end_column)
                    break;
                const vf sum = job.addend ? line[x] + vf_load(job.addend + at) : line[x];
                vf_store_up_to(job.image + at, vf_clamp(sum, job.clamp),
                               whole ? LANES : job.channels - channel);
            }
        }
    }
}

#define WINOGRAD_OF_SIZE(size)                                                                 \
    static void winograd_input_##size(const ulna_winograd_job *job)                            \
    {                                                                                          \
        if (!job->first_row && !job->first_column && job->end_row == (size) + 2 &&             \
            job->end_column == (size) + 2)                                                     \
            winograd_input(*job, size, true);                                                  \
        else                                                                                   \
            winograd_input(*job, size, false);                                                 \
    }                                                                                          \
    static void winograd_output_##size(const ulna_winograd_job *job)                           \
    {                                                                                          \
        if (job->end_row == (size) && job->end_column == (size) && job->channels % LANES == 0) \
            winograd_output(*job, size, true);                                                 \
        else                                                                                   \
            winograd_output(*job, size, false);                                                \
    }
WINOGRAD_OF_SIZE(2)
WINOGRAD_OF_SIZE(4)

const ulna_winograd_family KERNELS(winograd)[2] = {
    {"winograd_2x2_f32_" KERNELS_NAME, 2, winograd_input_2, winograd_output_2},
    {"winograd_4x4_f32_" KERNELS_NAME, 4, winograd_input_4, winograd_output_4},
};
