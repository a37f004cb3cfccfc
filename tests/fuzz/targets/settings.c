/* The text is read as the main settings file, and as a model's own. */
#include "config/file.h"
#include "engine/session/own_settings.h"
#include "tests/fuzz/fuzz.h"

static ulna_status expect_equal_copy(const ulna_model_settings *model, ulna_region *region, ulna_error *err)
{
    ulna_model_settings copy = {model->name};
    ULNA_TRY(ulna_model_settings_fill(&copy, model, region, err));
    if (ulna_model_settings_digest(&copy) != ulna_model_settings_digest(model))
        fuzz_fail("the copy of the settings of '%s' differs from them", model->name);
    return ULNA_OK;
}

static ulna_status read_as_main(ulna_bytes input, ulna_settings *settings, ulna_error *err)
{
    ulna_ini file;
    ULNA_TRY(ulna_ini_open_bytes(&file, "etc/ulna.conf", input, &settings->region, err));
    ULNA_TRY(ulna_settings_parse(settings, &file, err));
    for (const struct ulna_model_section *section = settings->sections; section; section = section->next)
        ULNA_TRY(expect_equal_copy(&section->model, &settings->region, err));
    return ULNA_OK;
}

static ulna_status read_as_own(ulna_bytes input, ulna_region *region, ulna_error *err)
{
    ulna_ini file;
    ulna_model_settings model = {"m"};
    ULNA_TRY(ulna_ini_open_bytes(&file, "models/m.conf", input, region, err));
    ULNA_TRY(ulna_own_settings_parse(&model, &file, err));
    return expect_equal_copy(&model, region, err);
}

ulna_status fuzz_target(ulna_bytes input, ulna_error *err)
{
    ulna_settings settings = {0};
    const ulna_status as_main = read_as_main(input, &settings, err);
    const ulna_status as_own = read_as_own(input, &settings.region, err);
    ulna_settings_free(&settings);
    return as_main == ULNA_OK ? ULNA_OK : as_own;
}
