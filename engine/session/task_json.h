/* How a model is treated, as JSON: what it gives, and how pictures are prepared for it. */
#ifndef ULNA_SESSION_TASK_JSON_H
#define ULNA_SESSION_TASK_JSON_H

#include "engine/media/json_writer.h"
#include "engine/tasks/family.h"

/* Adds "labels", and as far as they apply "task", "decoder", "min_score", "hint" and "preprocessing". */
void ulna_json_task(ulna_json model, const ulna_task *task);

/* Adds "preprocessing": by the name of each setting, its "value" and where that is "from". Both are null for
 * a scaling that nothing tells. A side of `size` that is 0 follows the picture, and has the value null. */
void ulna_json_recipe(ulna_json parent, const ulna_recipe *recipe, const size_t size[2]);

#endif
