/* A model's settings come from several places, of which the first that gives a key wins. One of them is the
 * model's own file: NAME.conf beside NAME.*, or model.conf beside model.*, with the keys of a [model NAME]
 * section. Texts live in the `region` that a function is given. */
#ifndef ULNA_SESSION_OWN_SETTINGS_H
#define ULNA_SESSION_OWN_SETTINGS_H

#include "engine/base/ini.h"
#include "engine/session/keys.h"

/* As ulna_key_store, for one of ulna_model_keys. It also notes that the key was given. */
ulna_status ulna_model_settings_set(ulna_model_settings *settings, const ulna_key *key, const char *text,
                                    const char *folder, ulna_region *region, ulna_error *err);

/* The bit in `given` of a key that exists. */
uint64_t ulna_model_key_bit(const char *name);

/* Copies the keys that were given to `weaker` and not to `settings`. */
ulna_status ulna_model_settings_fill(ulna_model_settings *settings, const ulna_model_settings *weaker,
                                     ulna_region *region, ulna_error *err);

/* Equal for settings that give the same keys the same values. */
uint64_t ulna_model_settings_digest(const ulna_model_settings *settings);

/* Whether they have the key `chain`. */
bool ulna_is_chain(const ulna_model_settings *settings);

/* Whether it ends in .conf. */
bool ulna_is_settings_path(const char *path);

/* Where the model at `path` may have settings: beside it, and then for NAME/VERSION/model.* in NAME. A
 * chain's `path` is its settings file. `main_file` is left out if it lies in one of those places. Either may
 * be NULL. False when memory runs out. */
bool ulna_own_settings_places(const char *path, const char *main_file, ulna_region *region,
                              ulna_list *places);

/* Fills `settings`, which has the model's name, from the files in those places. The message names the file
 * and the line. It refuses a model's file that has `chain`, and a settings file that stands for no chain. */
ulna_status ulna_own_settings_read(ulna_model_settings *settings, const char *path, const char *main_file,
                                   ulna_region *region, ulna_error *err);

/* The same for one file that is open, with no check on `chain`. */
ulna_status ulna_own_settings_parse(ulna_model_settings *settings, ulna_ini *file, ulna_error *err);

/* Whether the file gives `name` the key `chain`, even among mistakes. The status tells why it cannot be read
 * to its end. */
ulna_status ulna_own_settings_have_chain(const char *path, const char *name, bool *has_chain,
                                         ulna_error *err);

/* Whether both exist and lead to one file. */
bool ulna_is_same_file(const char *path, const char *other);

#endif
