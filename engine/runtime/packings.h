/* A model's packed weights, each kept for as long as a plan uses it. Any thread. */
#ifndef ULNA_RUNTIME_PACKINGS_H
#define ULNA_RUNTIME_PACKINGS_H

typedef struct ulna_packings ulna_packings;

ulna_packings *ulna_packings_create(void);        /* NULL when memory runs out */
void ulna_packings_free(ulna_packings *packings); /* accepts NULL; free the plans first */

#endif
