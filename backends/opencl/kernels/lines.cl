/* For kernels that work along lines. Row y of the grid has line y. A short line takes one work item; a long
 * one is shared by a work-group of GROUP_SIZE, which fits the grid exactly. */

#if GROUP_SIZE > 1
#define RETURN_IF_OUTSIDE(grid)
#define SHARED(type, name) local type name[GROUP_SIZE]
/* Replaces each member's `value` by all of theirs, folded by `combine`. */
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

/* The element of this item's line that member i is. */
#define ELEMENT_AT(i) (start + offsets_of(p.elements, i).x)
#define EACH_ELEMENT for (int i = ITEM_X; i < p.length; i += GROUP_SIZE)

/* Kahan's sum, as a line may have millions of members. An infinity leaves no error to carry. */
INLINE float2 kahan_add(float2 sum, float value)
{
    const float corrected = value - sum.y, total = sum.x + corrected;
    return (float2)(total, fabs(total) < INFINITY ? total - sum.x - corrected : 0.0f);
}
