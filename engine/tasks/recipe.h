/* Settles each part of a picture's preprocessing from the first source that tells. */
#ifndef ULNA_TASKS_RECIPE_H
#define ULNA_TASKS_RECIPE_H

#include "engine/tasks/settings.h"

/* The sources, in the order in which they are asked. */
typedef enum {
    ULNA_FROM_NOWHERE,
    ULNA_FROM_REQUEST,
    ULNA_FROM_SETTINGS,
    ULNA_FROM_METADATA,
    ULNA_FROM_DECODER,
    ULNA_FROM_GRAPH,
    ULNA_FROM_DEFAULT,
    ULNA_ORIGIN_COUNT
} ulna_origin;

typedef struct {
    ulna_picture_settings values; /* all told, but for the size, and the scaling if that is from nowhere */
    struct {
        ulna_origin size, resize, crop_fraction, align, padding, filter, colors, scaling;
    } from;
} ulna_recipe;

/* `sources` are by origin. The defaults need not be among them. */
ulna_recipe ulna_settle_recipe(const ulna_picture_settings sources[ULNA_ORIGIN_COUNT]);

#endif
