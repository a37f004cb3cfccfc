#include "engine/tasks/labels.h"

#include "engine/base/text.h"
#include "engine/base/util.h"
#include "tests/fuzz/fuzz.h"

static void check_names(const ulna_labels *labels, ulna_label_hints hints)
{
    for (size_t i = 0; i < labels->count; i++) {
        if (hints.is_alphabet && !labels->names[i])
            fuzz_fail("the alphabet lacks entry %zu", i);
        for (const char *at = labels->names[i]; at && *at; at += ulna_utf8_length(at))
            if (!ulna_utf8_length(at))
                fuzz_fail("label %zu is not UTF-8", i);
    }
}

/* The file is taken if it suits any of these models. */
ulna_status fuzz_target(ulna_bytes input, ulna_error *err)
{
    static const ulna_label_hints models[] = {
        {.count = 3},  {.count = 80},         {.count = 90, .no_background = true},
        {.count = 92}, {.is_alphabet = true}, {.counts_coco_ids_from_one = true},
    };
    bool is_taken = ulna_labels_count(input, &(size_t){0}, err) == ULNA_OK;
    ulna_status status = ULNA_OK;
    for (size_t i = 0; i < ULNA_COUNT(models); i++) {
        ulna_region region = {0};
        ulna_labels labels;
        status = ulna_labels_read(input, models[i], &region, &labels, err);
        if (status == ULNA_OK)
            check_names(&labels, models[i]);
        is_taken |= status == ULNA_OK;
        ulna_region_free(&region);
    }
    return is_taken ? ULNA_OK : status;
}
