#include "png.h"

#include <stdio.h>

typedef struct writer {
    FILE *file;
    uint32_t crc;       /* of the open chunk */
    uint32_t low, high; /* the halves of the pixel stream's Adler-32 */
} writer;

static void put(writer *w, const void *data, size_t size) {
    for (const uint8_t *byte = data, *end = byte + size; byte < end; byte++) {
        w->crc ^= *byte;
        for (int bit = 0; bit < 8; bit++)
            w->crc = w->crc >> 1 ^ (w->crc & 1 ? 0xedb88320u : 0);
    }
    fwrite(data, 1, size, w->file);
}

static void put_number(writer *w, uint32_t n) {
    put(w, (uint8_t[]){(uint8_t)(n >> 24), (uint8_t)(n >> 16), (uint8_t)(n >> 8), (uint8_t)n}, 4);
}

static void put_pixels(writer *w, const uint8_t *bytes, size_t size) {
    for (size_t i = 0; i < size; i++) {
        w->low = (w->low + bytes[i]) % 65521;
        w->high = (w->high + w->low) % 65521;
    }
    put(w, bytes, size);
}

static void begin_chunk(writer *w, const char *type, uint32_t size) {
    put_number(w, size);
    w->crc = UINT32_MAX;
    put(w, type, 4);
}

static void end_chunk(writer *w) {
    put_number(w, ~w->crc);
}

bool png_write(const char *path, const uint8_t *pixels, int width, int height) {
    writer w = {.file = fopen(path, "wb"), .low = 1};
    if (!w.file)
        return false;
    put(&w, "\x89PNG\r\n\x1a\n", 8);
    begin_chunk(&w, "IHDR", 13);
    put_number(&w, (uint32_t)width);
    put_number(&w, (uint32_t)height);
    put(&w, (uint8_t[]){8, 2, 0, 0, 0}, 5); /* eight-bit RGB, not interlaced */
    end_chunk(&w);

    /* A zlib stream with one stored block for each row, which starts with filter type 0. */
    uint32_t row_bytes = 3 * (uint32_t)width, block = row_bytes + 1;
    begin_chunk(&w, "IDAT", 2 + (5 + block) * (uint32_t)height + 4);
    put(&w, (uint8_t[]){0x78, 0x01}, 2);
    for (int y = 0; y < height; y++) {
        uint8_t low = (uint8_t)block, high = (uint8_t)(block >> 8);
        put(&w, (uint8_t[]){y == height - 1, low, high, (uint8_t)~low, (uint8_t)~high}, 5);
        put_pixels(&w, (uint8_t[]){0}, 1);
        put_pixels(&w, pixels + (size_t)y * row_bytes, row_bytes);
    }
    put_number(&w, w.high << 16 | w.low);
    end_chunk(&w);
    begin_chunk(&w, "IEND", 0);
    end_chunk(&w);

    bool failed = ferror(w.file);
    return fclose(w.file) == 0 && !failed;
}
