/* Stands in for utf8proc, whose tables would be a sixth of the static recorder. That lays out no
 * text, so all it needs is to tell characters apart. */
#include <utf8proc.h>

enum { TAIL_BITS = 6, TAIL_MASK = 0x3f, TAIL_MARK = 0x80 };

static int encoded_size(utf8proc_int32_t codepoint) {
    return 1 + (codepoint >= 0x80) + (codepoint >= 0x800) + (codepoint >= 0x10000);
}

utf8proc_bool utf8proc_codepoint_valid(utf8proc_int32_t codepoint) {
    return codepoint >= 0 && codepoint < 0x110000 && (codepoint < 0xd800 || codepoint > 0xdfff);
}

utf8proc_ssize_t utf8proc_iterate(const utf8proc_uint8_t *str, utf8proc_ssize_t strlen,
                                  utf8proc_int32_t *codepoint_ref) {
    *codepoint_ref = -1;
    if (!strlen) return 0;
    int size = 1 + (*str >= 0xc0) + (*str >= 0xe0) + (*str >= 0xf0);
    utf8proc_int32_t codepoint = size == 1 ? *str : *str & 0xff >> size;
    for (int i = 1; i < size; i++) {
        if (i == strlen || (str[i] & ~TAIL_MASK) != TAIL_MARK) return UTF8PROC_ERROR_INVALIDUTF8;
        codepoint = codepoint << TAIL_BITS | (str[i] & TAIL_MASK);
    }
    if (!utf8proc_codepoint_valid(codepoint) || encoded_size(codepoint) != size)
        return UTF8PROC_ERROR_INVALIDUTF8;
    *codepoint_ref = codepoint;
    return size;
}

utf8proc_ssize_t utf8proc_encode_char(utf8proc_int32_t codepoint, utf8proc_uint8_t *dst) {
    int size = encoded_size(codepoint);
    for (int i = size - 1; i > 0; i--, codepoint >>= TAIL_BITS)
        dst[i] = (utf8proc_uint8_t)(TAIL_MARK | (codepoint & TAIL_MASK));
    dst[0] = (utf8proc_uint8_t)(size == 1 ? codepoint : 0xff00 >> size | codepoint);
    return size;
}

int utf8proc_charwidth(utf8proc_int32_t codepoint) {
    return codepoint != 0;
}
