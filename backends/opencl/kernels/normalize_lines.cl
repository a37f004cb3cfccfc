/* Layer, group and instance normalization; with `function` set, L2 normalization. */

kernel void normalize_lines(int2 grid, ulna_cl_lines p, global Y *restrict y, global const X *x,
                            global const X *scale, global const X *offset)
{
    SHARED(float, shared);
    LEAVE_IF_OUTSIDE(grid);
    const int start = walk(p.lines, ITEM_Y).x;
    /* Measured from the first member, so that a large mean costs no digits. */
    const float origin = p.function ? 0.0f : read(x, start);
    float2 own = 0;
    if (!p.function)
        EACH_MEMBER own = add_to(own, read(x, MEMBER(i)) - origin);
    float mean = own.x;
    ACROSS_TEAM(mean, shared, ADD);
    mean /= (float)p.length;

    own = 0;
    EACH_MEMBER
    {
        const float distance = read(x, MEMBER(i)) - origin - mean;
        own = add_to(own, distance * distance);
    }
    float squares = own.x;
    ACROSS_TEAM(squares, shared, ADD);
    const float divisor =
        p.function ? AT_LEAST(sqrt(squares), p.epsilon) : sqrt(squares / (float)p.length + p.epsilon);

    EACH_MEMBER
    {
        const int at = MEMBER(i);
        const int2 affine = walk(p.affine, at);
        float value = p.function && divisor == 0.0f ? 0.0f : (read(x, at) - origin - mean) / divisor;
        if (p.has_scale)
            value *= read(scale, affine.x);
        if (p.has_offset)
            value += read(offset, affine.y);
        write(value, y, at);
    }
}
