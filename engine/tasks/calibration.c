#include "engine/tasks/calibration.h"

#include <math.h>

#include "engine/base/text.h"

enum { SCALE, SLOPE, OFFSET, MIN_SCORE, MAX_NUMBERS };

/* With no numbers, its class gets the default score. */
struct ulna_score_curve {
    size_t count;
    float numbers[MAX_NUMBERS];
};

static bool read_curve(char *line, struct ulna_score_curve *curve)
{
    line = ulna_trim(line);
    while (line && *line)
        if (curve->count == MAX_NUMBERS ||
            !ulna_text_to_float(ulna_trim(strsep(&line, ",")), &curve->numbers[curve->count++]))
            return false;
    return curve->count == 0 || curve->count > OFFSET;
}

ulna_status ulna_calibration_read(const ulna_metadata *metadata, ulna_region *region,
                                  ulna_calibration *calibration, ulna_error *err)
{
    *calibration = (ulna_calibration){.transform = metadata->calibration.transform,
                                      .default_score = metadata->calibration.default_score};
    if (!metadata->calibration.table)
        return ULNA_OK;
    char *text;
    ULNA_TRY(ulna_text_read(ulna_bytes_of(metadata->calibration.table), false, region, &text, err));
    size_t lines = 1;
    for (const char *at = text; *at; at++)
        lines += *at == '\n';
    calibration->curves = ulna_region_new(region, struct ulna_score_curve, lines);
    if (!calibration->curves)
        return ulna_no_memory(err);
    while (text)
        if (!read_curve(strsep(&text, "\n"), &calibration->curves[calibration->count++]))
            return ulna_fail(err, ULNA_INVALID,
                             "line %zu of the metadata's score calibration is not 3 or 4 numbers",
                             calibration->count);
    return ULNA_OK;
}

float ulna_calibrate(const ulna_calibration *calibration, int64_t index, float score)
{
    if (!calibration->curves)
        return score;
    const struct ulna_score_curve *curve =
        index >= 0 && (uint64_t)index < calibration->count ? &calibration->curves[index] : NULL;
    if (!curve || !curve->count || (curve->count > MIN_SCORE && score < curve->numbers[MIN_SCORE]))
        return calibration->default_score;
    const double least = 1e-16; /* keeps the logarithms finite */
    double x = score;
    if (calibration->transform != ULNA_SCORE_AS_IT_IS)
        x = log(fmax(score, least)) -
            (calibration->transform == ULNA_SCORE_LOGIT ? log(fmax(1.0 - score, least)) : 0);
    return (float)(curve->numbers[SCALE] / (1 + exp(-(curve->numbers[SLOPE] * x + curve->numbers[OFFSET]))));
}
