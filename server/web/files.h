/* The web page's files, which are compiled in. Constant, so any thread may read them. */
#ifndef ULNA_WEB_FILES_H
#define ULNA_WEB_FILES_H

#include <stddef.h>

typedef struct {
    const char *name, *content_type;
    const unsigned char *bytes;
    const size_t *size;
} ulna_web_file;

/* Ends with a NULL name. files.cmake writes it. */
extern const ulna_web_file ulna_web_files[];

#endif
