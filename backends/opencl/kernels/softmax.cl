/* Softmax. For floats `factor` is beta, and `function` asks for the logarithm. Bytes sum a table of powers
 * exactly, and `factor` is the output's inverse scale. */

kernel void softmax(int2 grid, ulna_cl_lines p, global Y *restrict y, global const X *x,
                    global const uint *powers)
{
    SHARED(float, shared);
#ifdef BYTES
    SHARED(ulong, shared_sums);
#endif
    LEAVE_IF_OUTSIDE(grid);
    const int start = walk(p.lines, ITEM_Y).x;
    float largest = -INFINITY;
    EACH_MEMBER largest = fmax(largest, read(x, MEMBER(i)));
    ACROSS_TEAM(largest, shared, fmax);

#ifdef BYTES
    ulong sum = 0;
    EACH_MEMBER sum += powers[(int)largest - x[MEMBER(i)]];
    ACROSS_TEAM(sum, shared_sums, ADD);
    const float multiplier = divide(p.factor, convert_float_rte(sum)).s0;
    EACH_MEMBER
    {
        const int at = MEMBER(i);
        write(settle((float)powers[(int)largest - x[at]] * multiplier, p.y) + p.y.zero, y, at);
    }
#else
    float2 own = 0;
    EACH_MEMBER own = add_to(own, exp(p.factor * (read(x, MEMBER(i)) - largest)));
    float sum = own.x;
    ACROSS_TEAM(sum, shared, ADD);
    const float logarithm = log(sum);
    EACH_MEMBER
    {
        const int at = MEMBER(i);
        const float exponent = p.factor * (read(x, at) - largest);
        write(p.function ? exponent - logarithm : exp(exponent) / sum, y, at);
    }
#endif
}
