#include "engine/tasks/labels/classes.h"

#include "engine/base/text.h"
#include "engine/base/util.h"
#include "engine/tasks/labels/words.h"

enum { IMAGENET_CLASSES = 1000, COCO_STREET_SIGN = 12 };

static bool is_background(const char *name)
{
    static const char *const names[] = {"???", "background", "__background__", "_background_", "dummy", NULL};
    return name && labels_is_among(name, names);
}

static bool is_gap(const char *name)
{
    static const char *const names[] = {"???", "N/A", "-", "unlabeled", NULL};
    return !name || labels_is_among(name, names);
}

/* The ids that COCO's paper names, but that its data set never used. */
static bool is_unused_coco_id(size_t id)
{
    static const uint8_t ids[] = {COCO_STREET_SIGN, 26, 29, 30, 45, 66, 68, 69, 71, 83};
    return memchr(ids, (int)id, sizeof ids) != NULL;
}

typedef struct {
    size_t person; /* the index of the first class: 0, or 1 after a background */
    bool has_gaps; /* it keeps a place for each unused id */
} coco_layout;

static bool find_coco_layout(const ulna_labels *labels, coco_layout *layout)
{
    static const char *const first[] = {"person", "bicycle", "car"};
    if (labels->count < LABELS_COCO_CLASSES)
        return false;
    layout->person = is_gap(labels->names[0]) || is_background(labels->names[0]);
    const char **names = labels->names + layout->person;
    for (size_t i = 0; i < ULNA_COUNT(first); i++)
        if (!names[i] || !ulna_is_word(names[i], first[i]))
            return false;
    /* Some lists fill the gaps with their numbers. The paper's list goes on to a 91st name. */
    const char *twelfth = names[COCO_STREET_SIGN - 1];
    const size_t count = labels->count - layout->person;
    layout->has_gaps =
        is_gap(twelfth) || labels_is_title(twelfth, "streetsign") || ulna_is_digit((uint8_t)twelfth[0]);
    return layout->has_gaps ? count == LABELS_COCO_IDS || count == LABELS_COCO_IDS + 1
                            : count == LABELS_COCO_CLASSES;
}

/* A model has 91 classes with a background first, and 92 with "no object" last as well. */
static bool find_coco_layout_of_model(ulna_label_hints hints, coco_layout *layout)
{
    const bool is_from_one = hints.count
                                 ? hints.count == LABELS_COCO_IDS + 1 || hints.count == LABELS_COCO_IDS + 2
                                 : hints.counts_coco_ids_from_one;
    *layout = (coco_layout){.person = is_from_one, .has_gaps = hints.count != LABELS_COCO_CLASSES};
    return is_from_one || hints.count == LABELS_COCO_IDS || hints.count == LABELS_COCO_CLASSES;
}

static bool needs_coco_layout(const ulna_labels *labels, ulna_label_hints hints, coco_layout *from,
                              coco_layout *to)
{
    if (!find_coco_layout(labels, from) || !find_coco_layout_of_model(hints, to))
        return false;
    if (!labels->has_indices || !to->has_gaps)
        return true;
    /* Ids 1 to 80 are those of a model that was trained with that label map, and ids 0 to 89 are somebody's
     * choice. But 0 to 79 only number a plain list, and 1 to 90 are COCO's own. */
    return from->has_gaps == (from->person == 1);
}

static ulna_status change_coco_layout(labels_reader *reader, coco_layout from, coco_layout to,
                                      ulna_labels *labels)
{
    const size_t count = reader->hints.count ? reader->hints.count : LABELS_COCO_IDS + 1;
    const char **names = ulna_region_new(&reader->scratch, const char *, count);
    if (!names)
        return ulna_no_memory(reader->err);
    if (from.person && to.person && !is_gap(labels->names[0]))
        names[0] = labels->names[0];
    for (size_t id = 1, source = from.person, target = to.person; id <= LABELS_COCO_IDS; id++) {
        const bool is_used = !is_unused_coco_id(id);
        const char *name = is_used || from.has_gaps ? labels->names[source++] : NULL;
        if (is_used || to.has_gaps)
            names[target++] = is_gap(name) ? NULL : name;
    }
    labels->names = names;
    labels->count = count;
    return ULNA_OK;
}

/* Indices from 1 leave the first place empty. */
static bool has_spare_background(const ulna_labels *labels, ulna_label_hints hints, bool is_from_one)
{
    if (!labels->count)
        return false;
    const bool is_one_over = hints.count && labels->count == hints.count + 1;
    if (labels->has_indices && !labels->names[0])
        return (is_from_one || labels->names[1]) && (is_one_over || hints.no_background);
    return is_background(labels->names[0]) &&
           (is_one_over || (hints.no_background && labels->count != hints.count));
}

static bool lacks_background(const ulna_labels *labels, ulna_label_hints hints)
{
    return labels->count == IMAGENET_CLASSES && hints.count == IMAGENET_CLASSES + 1 && !hints.no_background &&
           labels->names[0] && !is_background(labels->names[0]);
}

ulna_status labels_fit(labels_reader *reader, ulna_labels *labels)
{
    coco_layout from, to;
    if (needs_coco_layout(labels, reader->hints, &from, &to))
        return change_coco_layout(reader, from, to, labels);
    if (has_spare_background(labels, reader->hints, reader->is_from_one)) {
        labels->names++;
        labels->count--;
    } else if (lacks_background(labels, reader->hints)) {
        const char **names = ulna_region_new(&reader->scratch, const char *, labels->count + 1);
        if (!names)
            return ulna_no_memory(reader->err);
        names[0] = "background";
        memcpy((void *)(names + 1), (const void *)labels->names, labels->count * sizeof *names);
        labels->names = names;
        labels->count++;
    }
    return ULNA_OK;
}

bool labels_would_fit(const ulna_labels *labels, ulna_label_hints hints)
{
    coco_layout from, to;
    if (!hints.count)
        return find_coco_layout(labels, &from);
    return labels->count - has_spare_background(labels, hints, false) == hints.count ||
           lacks_background(labels, hints) || needs_coco_layout(labels, hints, &from, &to);
}
