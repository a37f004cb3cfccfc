/* The built-in model, which reads one digit from a picture. */
#ifndef ULNA_CONFIG_DIGITS_H
#define ULNA_CONFIG_DIGITS_H

#include <stddef.h>

extern const unsigned char ulna_digits_model[], ulna_digits_labels[];
extern const size_t ulna_digits_model_size;

#endif
