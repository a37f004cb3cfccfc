/* From sums of products to stored values. Each fused layer rounds as it would alone. */

#ifdef BYTES
typedef int8 sums;
#else
typedef float8 sums;
#endif

/* Makes `count` channels of the pixel at `offset`. */
INLINE void finish(sums sum, global const ulna_cl_channels *channels, const ulna_cl_epilogue end,
                   global const char *table, global const X *residual, global Y *y, int offset, int count)
{
#ifdef BYTES
    const int8 total = as_int8(as_uint8(sum) + as_uint8(vload8(0, channels->bias)));
    float8 value =
        settle8(convert_float8(total) * vload8(0, channels->multiplier), end.product) + end.product.zero;
    if (end.has_table)
        value = convert_float8(look_up(table, convert_char8(convert_int8(value))));
    if (end.has_residual) {
        const float8 other = (load(residual + offset, 1, count) - end.residual.zero) * end.residual.scale;
        const float8 real = (value - end.activated.zero) * end.activated.scale + other;
        value = settle8(real * end.inverse_sum_scale, end.sum) + end.sum.zero;
    }
#else
    float8 value = activate(settle8(sum + as_float8(vload8(0, channels->bias)), end.product), end.a, end.b);
    if (end.has_residual)
        value = settle8(value + load(residual + offset, 1, count), end.sum);
#endif
    store(value, y + offset, count);
}
