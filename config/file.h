/* The settings file. It is read here, not by inih, which cuts a section's name at 49 bytes without a word and
 * tells neither the line of a key nor of a section that is empty. */
#ifndef ULNA_CONFIG_FILE_H
#define ULNA_CONFIG_FILE_H

#include "config/settings.h"

/* The message names the file and the line. */
ulna_status ulna_settings_read(ulna_settings *settings, const char *path, ulna_error *err);

#endif
