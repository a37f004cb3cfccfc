/* The softmax kernels. rows.h includes this, after the folds that it builds on. */

/* LANES rows of at most LANES values. They are transposed, so that each lane works on one row. */
static void softmax_across(const float *x, float *y, size_t length, float beta)
{
    vf square[LANES], largest = vf_splat(-INFINITY), sum = vf_splat(0);
    UNROLLED
    for (size_t i = 0; i < LANES; i++)
        square[i] = vf_load(x + i * length);
    vf_transpose(square);
    for (size_t i = 0; i < length; i++)
        largest = vf_max(largest, square[i]);
    for (size_t i = 0; i < length; i++) {
        square[i] = vf_exp_of_small((square[i] - largest) * beta);
        sum += square[i];
    }
    const vf inverse_sum = vf_div(vf_splat(1), sum);
    for (size_t i = 0; i < length; i++)
        square[i] *= inverse_sum;
    vf_transpose(square);
    UNROLLED
    for (size_t i = 0; i < LANES; i++)
        vf_store_up_to(y + i * length, square[i], (LANES - i) * length);
}

static void softmax(const float *x, float *y, size_t rows, size_t length, float beta)
{
    assert(length >= 1 && beta >= 0); /* a denormal beta counts as 0 here */
    const size_t whole = (length - 1) / LANES * LANES;
    for (; length <= LANES && rows >= LANES; rows -= LANES, x += LANES * length, y += LANES * length)
        softmax_across(x, y, length, beta);
    for (; rows; rows--, x += length, y += length) {
        const vf largest = fold_row(x, length, ULNA_FOLD_MAX);
        const vf last =
            vf_exp_of_small(vf_first_lanes((vf_load(x + whole) - largest) * beta, length - whole, -INFINITY));
        vf sum = last;
        for (size_t i = 0; i < whole; i += LANES) {
            const vf power = vf_exp_of_small((vf_load(x + i) - largest) * beta);
            vf_store(y + i, power);
            sum += power;
        }
        const vf inverse_sum = vf_div(vf_splat(1), vf_fold_lanes(sum, ULNA_FOLD_SUM));
        for (size_t i = 0; i < whole; i += LANES)
            vf_store(y + i, vf_load(y + i) * inverse_sum);
        vf_store_up_to(y + whole, last * inverse_sum, length - whole);
    }
}

static void softmax_columns(const float *x, float *y, size_t rows, size_t stride, size_t columns, float beta,
                            bool log)
{
    assert(rows >= 1 && beta >= 0 && (x != y || !log));
    const size_t end = rows * stride;
    for (size_t column = 0; column < columns; column += LANES, x += LANES, y += LANES) {
        const size_t count = columns - column;
        vf largest = vf_load(x), sum = vf_splat(0);
        for (size_t i = stride; i < end; i += stride)
            largest = vf_max(largest, vf_load(x + i));
        for (size_t i = 0; i < end; i += stride) {
            const vf power = vf_exp_of_small((vf_load(x + i) - largest) * beta);
            vf_store_up_to(y + i, power, count);
            sum += power;
        }
        if (log) {
            const vf log_sum = vf_log(sum);
            for (size_t i = 0; i < end; i += stride)
                vf_store_up_to(y + i, (vf_load(x + i) - largest) * beta - log_sum, count);
        } else {
            const vf inverse_sum = vf_div(vf_splat(1), sum);
            for (size_t i = 0; i < end; i += stride)
                vf_store_up_to(y + i, vf_load(y + i) * inverse_sum, count);
        }
    }
}

static void log_softmax(const float *x, float *y, size_t length, float beta)
{
    assert(length >= 1 && beta >= 0);
    const vf largest = fold_row(x, length, ULNA_FOLD_MAX);
    vf sum = vf_splat(0);
    for (size_t i = 0; i < length; i += LANES)
        sum += vf_exp_of_small(vf_first_lanes((vf_load(x + i) - largest) * beta, length - i, -INFINITY));
    const vf log_sum = vf_log(vf_fold_lanes(sum, ULNA_FOLD_SUM));
    for (size_t i = 0; i < length; i += LANES)
        vf_store_up_to(y + i, (vf_load(x + i) - largest) * beta - log_sum, length - i);
}

INLINE vf vf_score(const float *x, const float *bias, size_t at, float scale)
{
    if (!bias)
        return vf_load(x + at) * scale;
    return vf_fma(vf_load(x + at), vf_splat(scale), vf_load(bias + at));
}

/* The maximum may pass over a NaN, which still reaches the sum through its own exponential. */
INLINE float exponentials_of_row(float *x, const float *bias, size_t length, float scale)
{
    enum { TOGETHER = 4, STEP = TOGETHER * LANES };
    const size_t whole = length / STEP * STEP;
    vf maxima[TOGETHER], sum = vf_splat(0);
    UNROLLED
    for (size_t v = 0; v < TOGETHER; v++)
        maxima[v] = vf_splat(-INFINITY);
    for (size_t i = 0; i < whole; i += STEP) {
        UNROLLED
        for (size_t v = 0; v < TOGETHER; v++)
            maxima[v] = vf_max(maxima[v], vf_score(x, bias, i + v * LANES, scale));
    }
    vf largest = vf_max(vf_max(maxima[0], maxima[1]), vf_max(maxima[2], maxima[3]));
    for (size_t i = whole; i < length; i += LANES)
        largest = vf_max(largest, vf_first_lanes(vf_score(x, bias, i, scale), length - i, -INFINITY));
    largest = vf_fold_lanes(largest, ULNA_FOLD_MAX);

    for (size_t i = 0; i < whole; i += STEP) {
        vf powers[TOGETHER];
        UNROLLED
        for (size_t v = 0; v < TOGETHER; v++)
            powers[v] = vf_exp_of_small(vf_score(x, bias, i + v * LANES, scale) - largest);
        UNROLLED
        for (size_t v = 0; v < TOGETHER; v++)
            vf_store(x + i + v * LANES, powers[v]);
        sum += (powers[0] + powers[1]) + (powers[2] + powers[3]);
    }
    for (size_t i = whole; i < length; i += LANES) {
        const vf power =
            vf_exp_of_small(vf_first_lanes(vf_score(x, bias, i, scale) - largest, length - i, -INFINITY));
        vf_store_up_to(x + i, power, length - i);
        sum += power;
    }
    return vf_fold_lanes(sum, ULNA_FOLD_SUM)[0];
}

static float exponentials(float *x, const float *bias, size_t length, float scale)
{
    assert(length >= 1);
    return bias ? exponentials_of_row(x, bias, length, scale) : exponentials_of_row(x, NULL, length, scale);
}
