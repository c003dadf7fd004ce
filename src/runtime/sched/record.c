#include "runtime/sched/record.h"

#include <stdio.h>
#include <string.h>

/* ---- Faults ---- */

static const quoin_storage *storage_of(const quoin_entry *entry, int32_t parameter) {
    for (size_t i = 0; parameter >= 0 && i < entry->access_count; i++)
        if (entry->accesses[i].parameter == parameter)
            return entry->accesses[i].storage;
    return NULL;
}

static quoin_error *stray_access(const quoin_dispatch *dispatch, const quoin_entry *entry,
                                 const quoin_abi_site *site, int64_t offset) {
    const quoin_manifest *manifest = dispatch->pipeline->manifest;
    const char *name = site->text;
    uint64_t root_size = site->root_size;
    if (site->parameter >= 0) {
        const quoin_abi_parameter *parameter = &manifest->parameters[site->parameter];
        name = parameter->name;
        if (parameter->kind == QUOIN_ABI_VALUE) {
            root_size = root_size ? root_size : parameter->size;
        } else {
            quoin_abi_span span;
            memcpy(&span, (const char *)dispatch->arguments + parameter->offset, sizeof span);
            root_size = span.size;
        }
    }
    int64_t element = QUOIN_MAX(site->element_size, 1);
    long long index = offset / element - (offset % element < 0);
    bool inside = offset >= 0 && (uint64_t)offset + site->access_size <= root_size;

    quoin_text text = {0};
    quoin_text_format(&text, "%s:%u:%u: kernel '%s' %s ", site->file, site->line, site->column,
                      entry->name, site->kind == QUOIN_ABI_SITE_WRITE ? "wrote" : "read");
    if (*name)
        quoin_text_format(&text, "%s[%lld]", name, index);
    else
        quoin_text_format(&text, "through a pointer, at byte offset or address %#llx",
                          (unsigned long long)offset);
    if (inside)
        quoin_text_format(&text, ", misaligned: %u bytes at byte %lld", site->access_size,
                          (long long)offset);
    else
        quoin_text_add(&text, ", out of bounds");
    if (!inside && *name) {
        unsigned long long length = root_size / (uint64_t)element;
        const quoin_storage *storage = storage_of(entry, site->parameter);
        quoin_text_format(&text, ": %s'%s'", site->parameter >= 0 ? "argument " : "", name);
        if (storage && *storage->label)
            quoin_text_format(&text, " (buffer '%s')", storage->label);
        quoin_text_format(&text, " has %llu element%s", length, length == 1 ? "" : "s");
        if (site->access_size > element)
            quoin_text_format(&text, ", and the access spans %u bytes", site->access_size);
    }
    quoin_error *error = text.failed ? quoin_error_no_memory()
                                     : quoin_error_create(QUOIN_OUT_OF_BOUNDS, "%s", text.data);
    quoin_text_release(&text);
    return error;
}

quoin_error *quoin_record_take_fault(const quoin_dispatch *dispatch, const quoin_entry *entry) {
    if (!dispatch->fault.page)
        return NULL;
    quoin_abi_fault *record = (quoin_abi_fault *)quoin_region_host(dispatch->fault);
    if (!record->site)
        return NULL;
    quoin_abi_fault fault = *record;
    *record = (quoin_abi_fault){0};

    const quoin_manifest *manifest = dispatch->pipeline->manifest;
    if (fault.site == QUOIN_ABI_SITE_GRID)
        return quoin_error_create(QUOIN_RESOURCE_LIMIT,
                                  "kernel '%s' did not run: its indirect count of %lld groups is "
                                  "beyond the device's limit",
                                  entry->name, (long long)fault.offset);
    if (!manifest || fault.site > manifest->site_count)
        return quoin_error_create(QUOIN_DEVICE_FAULT,
                                  "the fault record of kernel '%s' was overwritten", entry->name);
    const quoin_abi_site *site = &manifest->sites[fault.site - 1];
    if (site->kind == QUOIN_ABI_SITE_ASSERT)
        return quoin_error_create(QUOIN_ASSERTION_FAILED,
                                  "%s:%u:%u: kernel '%s' failed the assertion '%s'", site->file,
                                  site->line, site->column, entry->name, site->text);
    return stray_access(dispatch, entry, site, fault.offset);
}

/* ---- printf ---- */

enum { PRINT_WORDS = (QUOIN_PRINT_BYTES - sizeof(quoin_abi_print)) / sizeof(uint64_t) };

void quoin_record_start_print(quoin_region record) {
    memset(quoin_region_host(record), 0, record.size);
    ((quoin_abi_print *)quoin_region_host(record))->capacity = PRINT_WORDS;
}

void quoin_record_discard_print(const quoin_dispatch *dispatch) {
    if (dispatch->print.page)
        ((quoin_abi_print *)quoin_region_host(dispatch->print))->used = 0;
}

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wformat-nonliteral"

/* Formats one value, and returns what follows its conversion. The format given to the C library
 * is built here from known characters, with a length and a letter that suit the value. */
static const char *print_value(quoin_text *text, const char *conversion, char type, uint64_t word) {
    size_t head = 1 + strspn(conversion + 1, "-+ #0");
    head += strspn(conversion + head, "0123456789");
    if (conversion[head] == '.')
        head += 1 + strspn(conversion + head + 1, "0123456789");
    size_t shorts = strspn(conversion + head, "h");
    char letter = conversion[head + shorts];
    if (!letter)
        return conversion + head + shorts;

    char format[48];
    int kept = head + 4 < sizeof format ? (int)head : 1;
    if (type == 'f' || type == 'd') {
        float narrow;
        double value;
        uint32_t bits = (uint32_t)word;
        memcpy(&narrow, &bits, sizeof narrow);
        memcpy(&value, &word, sizeof value);
        snprintf(format, sizeof format, "%.*s%c", kept, conversion,
                 strchr("aAeEfFgG", letter) ? letter : 'g');
        quoin_text_format(text, format, type == 'f' ? (double)narrow : value);
    } else if (letter == 'c') {
        snprintf(format, sizeof format, "%.*sc", kept, conversion);
        quoin_text_format(text, format, (int)(unsigned char)word);
    } else if (letter == 'p') {
        quoin_text_format(text, "0x%llx", (unsigned long long)word);
    } else {
        unsigned bits = shorts > 1 ? 8 : shorts ? 16 : type == 'l' ? 64 : 32;
        uint64_t sign = 1ull << (bits - 1), value = word & (sign | (sign - 1));
        bool is_signed = !strchr("ouxX", letter);
        snprintf(format, sizeof format, "%.*sll%c", kept, conversion, is_signed ? 'd' : letter);
        if (is_signed)
            quoin_text_format(text, format, (long long)((value ^ sign) - sign));
        else
            quoin_text_format(text, format, (unsigned long long)value);
    }
    return conversion + head + shorts + 1;
}

#pragma GCC diagnostic pop

static void print_call(quoin_text *text, const quoin_abi_format *format, const uint64_t *words) {
    const char *types = format->types;
    for (const char *rest = format->text; *rest;) {
        size_t plain = strcspn(rest, "%");
        quoin_text_append(text, rest, plain);
        rest += plain;
        if (*rest && (rest[1] == '%' || !*types)) {
            quoin_text_add(text, "%");
            rest += rest[1] == '%' ? 2 : 1;
        } else if (*rest) {
            rest = print_value(text, rest, *types++, *words++);
        }
    }
}

void quoin_record_print(quoin_device *device, const quoin_dispatch *dispatch, const char *kernel) {
    if (!dispatch->print.page)
        return;
    const quoin_manifest *manifest = dispatch->pipeline->manifest;
    const quoin_abi_print *record = (const quoin_abi_print *)quoin_region_host(dispatch->print);
    const uint64_t *words = (const uint64_t *)(record + 1);
    size_t count = QUOIN_MIN(record->used, PRINT_WORDS);

    quoin_text text = {0};
    for (size_t at = 0; at < count && words[at] && words[at] <= manifest->format_count;) {
        const quoin_abi_format *format = &manifest->formats[words[at++] - 1];
        size_t values = strlen(format->types);
        if (values > count - at)
            break;
        print_call(&text, format, words + at);
        at += values;
    }
    if (text.size)
        device->print(device->user, text.data, text.size);
    if (text.failed || record->used > PRINT_WORDS)
        quoin_log(device, QUOIN_LOG_WARNING, "some output of kernel '%s' was dropped: %s", kernel,
                  text.failed ? "the host is out of memory" : "it printed too much in one launch");
    quoin_text_release(&text);
}
