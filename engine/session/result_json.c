#include "engine/session/result_json.h"

#include "engine/base/memory.h"
#include "engine/media/base64.h"
#include "engine/media/png.h"

ulna_json ulna_json_answer(ulna_json_document *document, const ulna_result *result)
{
    const ulna_json answer = ulna_json_root_object(document);
    ulna_json_text(answer, "model_name", result->model);
    ulna_json_text(answer, "model_version", result->version);
    return answer;
}

void ulna_json_box(ulna_json finding, const ulna_box *box)
{
    ulna_json_integer(finding, "x_min", box->low[ULNA_X]);
    ulna_json_integer(finding, "y_min", box->low[ULNA_Y]);
    ulna_json_integer(finding, "x_max", box->high[ULNA_X]);
    ulna_json_integer(finding, "y_max", box->high[ULNA_Y]);
}

static void add_list(ulna_json list, const ulna_result *result)
{
    for (size_t i = 0; i < result->finding_count; i++) {
        const ulna_finding *finding = &result->findings[i];
        const ulna_json item = ulna_json_object(list, NULL);
        ulna_json_text(item, "label", finding->label);
        ulna_json_integer(item, "index", finding->index);
        ulna_json_float(item, result->kind == ULNA_MASK ? "share" : "score", finding->score);
        if (result->kind == ULNA_DETECTIONS)
            ulna_json_box(item, &finding->box);
    }
}

ulna_status ulna_result_png(const ulna_result *result, ulna_buffer *png, ulna_error *err)
{
    const ulna_extent *axes = result->placement.axes;
    return ulna_png_write_indexed(png, axes[ULNA_X].picture, axes[ULNA_Y].picture, ulna_result_mask_row,
                                  result, err);
}

static ulna_status add_mask(ulna_json mask, const ulna_result *result, ulna_error *err)
{
    ulna_json_integer(mask, "width", (int64_t)result->placement.axes[ULNA_X].picture);
    ulna_json_integer(mask, "height", (int64_t)result->placement.axes[ULNA_Y].picture);
    add_list(ulna_json_array(mask, "classes"), result);
    ulna_buffer png = {0}, text = {0};
    const ulna_status status = ulna_result_png(result, &png, err);
    ulna_base64_encode(&text, ulna_buffer_bytes(&png));
    ulna_buffer_add(&text, "", 1);
    ulna_json_text(mask, "png", text.failed ? NULL : (const char *)text.bytes);
    ulna_free(png.bytes);
    ulna_free(text.bytes);
    return status ? status : ulna_buffer_status(&text, err);
}

ulna_status ulna_json_findings(ulna_json answer, const ulna_result *result, ulna_error *err)
{
    const char *key = ulna_findings_names[result->kind].key;
    if (result->kind == ULNA_MASK)
        return add_mask(ulna_json_object(answer, key), result, err);
    if (result->kind)
        add_list(ulna_json_array(answer, key), result);
    return ULNA_OK;
}

void ulna_json_timing(ulna_json answer, const ulna_result *result, uint64_t queue_ns)
{
    const ulna_json timing = ulna_json_object(answer, "timing");
    ulna_json_integer(timing, "queue_us", (int64_t)((queue_ns + 500) / 1000));
    ulna_json_integer(timing, "decode_us", (int64_t)((result->prepare_ns + 500) / 1000));
    ulna_json_integer(timing, "infer_us", (int64_t)((result->run_ns + 500) / 1000));
}
