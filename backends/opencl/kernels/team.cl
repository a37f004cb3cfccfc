/* For kernels that work along lines. Row y of the grid has line y. A short line takes one work item; a long
 * one is shared by a work-group of TEAM, which fits the grid exactly. */

#if TEAM > 1
#define LEAVE_IF_OUTSIDE(grid)
#define SHARED(type, name) local type name[TEAM]
/* Replaces each member's `value` by all of theirs, folded by `combine`. */
#define ACROSS_TEAM(value, shared, combine)           \
    do {                                              \
        shared[ITEM_X] = value;                       \
        barrier(CLK_LOCAL_MEM_FENCE);                 \
        value = shared[0];                            \
        for (int member = 1; member < TEAM; member++) \
            value = combine(value, shared[member]);   \
        barrier(CLK_LOCAL_MEM_FENCE);                 \
    } while (0)
#else
#define LEAVE_IF_OUTSIDE(grid) \
    if (OUTSIDE(grid))         \
    return
#define SHARED(type, name)
#define ACROSS_TEAM(value, shared, combine)
#endif

#define ADD(a, b) ((a) + (b))

/* The element of this item's line that member i is. */
#define MEMBER(i) (start + walk(p.members, i).x)
#define EACH_MEMBER for (int i = ITEM_X; i < p.length; i += TEAM)

/* Kahan's sum, as a line may have millions of members. An infinity leaves no error to carry. */
INLINE float2 add_to(float2 sum, float value)
{
    const float corrected = value - sum.y, total = sum.x + corrected;
    return (float2)(total, fabs(total) < INFINITY ? total - sum.x - corrected : 0.0f);
}
