/* What all detectors share: their candidates are checked, ranked, suppressed and placed on the picture. */
#ifndef ULNA_TASKS_DETECT_H
#define ULNA_TASKS_DETECT_H

#include "engine/tasks/scores.h"

/* In pixels of the model's input. */
typedef struct {
    int64_t index; /* of the class */
    float score;
    ulna_point low, high;
    float angle; /* of an oriented box, about its centre */
    size_t row;  /* where the family finds the rest of it */
} ulna_candidate;

/* One picture's search. */
typedef struct {
    ulna_inference *inference;
    ulna_point size; /* of the input */
    float min_score, iou;
    ulna_class_filter filter;
    ulna_buffer candidates;
    void *context; /* the family's */
} ulna_search;

typedef enum {
    ULNA_KEEP_ALL,
    ULNA_SUPPRESS_IN_CLASS, /* a box goes if it overlaps a kept one of its class */
    ULNA_SUPPRESS_ANY,      /* or of any class */
    ULNA_SUPPRESS_FAST,     /* or any better one of its class, kept or not */
} ulna_suppression;

typedef struct {
    /* Calls ulna_add_candidate for each of the model's. It may pass over those that score too little. */
    ulna_status (*gather)(ulna_search *search, ulna_error *err);
    ulna_suppression suppression;
    float (*overlap)(const ulna_candidate *a, const ulna_candidate *b); /* NULL for ulna_iou */
    /* Adds to the finding of a candidate that is kept, which has its class, score and box. May be NULL. */
    ulna_status (*describe)(ulna_search *search, const ulna_candidate *candidate, ulna_finding *finding,
                            ulna_error *err);
} ulna_detector;

#define ULNA_DETECTOR_LIMITS .min_score = 0.4F, .max_detections = 100

/* Gives the result the best of the candidates. */
ulna_status ulna_detect(ulna_inference *inference, const ulna_detector *detector, void *context,
                        ulna_error *err);

/* Keeps it if it scores enough and its class is wanted. Fails for a score or a box that cannot be one. */
ulna_status ulna_add_candidate(ulna_search *search, ulna_candidate candidate, ulna_error *err);

/* For a class that the model gives as a number. */
ulna_status ulna_read_class(const ulna_search *search, float number, int64_t *index, ulna_error *err);

static inline void ulna_set_center_and_size(ulna_candidate *candidate, float x, float y, float width,
                                            float height)
{
    candidate->low = (ulna_point){x - width / 2, y - height / 2};
    candidate->high = (ulna_point){x + width / 2, y + height / 2};
}

/* For a box that was given in other units than the input's pixels. */
static inline void ulna_scale_candidate(ulna_candidate *candidate, ulna_point scale)
{
    candidate->low = (ulna_point){candidate->low.x * scale.x, candidate->low.y * scale.y};
    candidate->high = (ulna_point){candidate->high.x * scale.x, candidate->high.y * scale.y};
}

static inline ulna_rectangle ulna_rectangle_of(const ulna_candidate *box)
{
    return (ulna_rectangle){.center = ulna_between(box->low, box->high, 0.5F),
                            .width = box->high.x - box->low.x,
                            .height = box->high.y - box->low.y,
                            .angle = box->angle};
}

float ulna_iou(const ulna_candidate *a, const ulna_candidate *b);

/* From the input's pixels to the picture's, and to within the picture. */
ulna_point ulna_to_picture(const ulna_placement *placement, ulna_point point);
ulna_point ulna_clip_to_picture(const ulna_placement *placement, ulna_point point);

/* The box around points of the picture, as far as it lies within that. */
ulna_box ulna_box_around(const ulna_placement *placement, const ulna_point *points, size_t count);

/* The first makes room for them. The second sets one from its place in the input. */
ulna_status ulna_begin_keypoints(const ulna_search *search, ulna_finding *finding, size_t count,
                                 ulna_error *err);
void ulna_set_keypoint(const ulna_search *search, ulna_keypoint *keypoint, ulna_point place, float score);

/* Copies points of the picture. */
ulna_status ulna_set_polygon(ulna_result *result, ulna_finding *finding, const ulna_point *points,
                             size_t count, ulna_error *err);

#endif
