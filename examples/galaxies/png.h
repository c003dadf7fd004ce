/* png.h: writes a picture without a library, and so without compression. */
#ifndef GALAXIES_PNG_H
#define GALAXIES_PNG_H

#include <stdbool.h>
#include <stdint.h>

/* Rows of up to 20000 pixels: red, green and blue bytes. On failure, errno says why. */
bool png_write(const char *path, const uint8_t *pixels, int width, int height);

#endif
