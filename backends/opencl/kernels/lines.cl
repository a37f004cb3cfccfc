/* For reductions, softmax and normalizations. A line is the elements that are reduced together, and row y of
 * the grid has line y. A short line takes one work item. A long one is shared by a work-group of GROUP_SIZE
 * items, which fits the grid exactly and combines its partial results in local memory. */

#if GROUP_SIZE > 1
#define RETURN_IF_OUTSIDE(grid)
#define SHARED(type, name) local type name[GROUP_SIZE]
/* Reduces `value` over the work-group with `combine`. Every work item gets the result. */
#define GROUP_REDUCE(value, shared, combine)          \
    do {                                              \
        shared[ITEM_X] = value;                       \
        barrier(CLK_LOCAL_MEM_FENCE);                 \
        value = shared[0];                            \
        for (int item = 1; item < GROUP_SIZE; item++) \
            value = combine(value, shared[item]);     \
        barrier(CLK_LOCAL_MEM_FENCE);                 \
    } while (0)
#else
#define RETURN_IF_OUTSIDE(grid) \
    if (OUTSIDE(grid))          \
    return
#define SHARED(type, name)
#define GROUP_REDUCE(value, shared, combine)
#endif

#define ADD(a, b) ((a) + (b))

/* The offset in the tensor of element i of this work item's line. */
#define ELEMENT_AT(i) (start + offsets_of(p.elements, i).x)
#define EACH_ELEMENT for (int i = ITEM_X; i < p.length; i += GROUP_SIZE)

/* Kahan's sum, as a line may have millions of elements. An infinity leaves no error to carry. */
INLINE float2 kahan_add(float2 sum, float value)
{
    const float corrected = value - sum.y, total = sum.x + corrected;
    return (float2)(total, fabs(total) < INFINITY ? total - sum.x - corrected : 0.0f);
}
