#include "code/names.h"

#include "base/memory.h"

#include <string.h>

static const char *skip_reserved_start(const char *name) {
    static const char *const prefixes[] = {"GI_", "libc_", "interceptor_", "isoc99_", "isoc23_"};
    name += strspn(name, "_");
    for (size_t i = 0; i < ARRAY_LENGTH(prefixes); i++)
        if (!strncmp(name, prefixes[i], strlen(prefixes[i])))
            return skip_reserved_start(name + strlen(prefixes[i]));
    return name;
}

static bool word_matches(const char *word, const char *name, bool is_reserved) {
    for (; *word && *word != ' '; word++, name++) {
        if (*word == '*') return true;
        if (*name != (*word == '+' ? ' ' : *word)) return false;
    }
    return !*name || *name == '@' || (is_reserved && *name == '_');
}

bool names_match(const char *words, const char *name) {
    bool is_reserved = !strncmp(name, "__", 2);
    if (*name == '_') name = skip_reserved_start(name);
    for (const char *word = words; word; word = strchr(word, ' ')) {
        word += *word == ' ';
        if (*word == *name && word_matches(word, name, is_reserved)) return true;
    }
    return false;
}

char *names_plain(const char *name) {
    static const char *const variants[] = {
        "_sse",     "_ssse",  "_avx",      "_evex",   "_erms",    "_fma",  "_chk",
        "_generic", "_simd",  "_asimd",    "_nosimd", "_sve",     "_mte",  "_mops",
        "_zva64",   "_a64fx", "_thunderx", "_falkor", "_kunpeng", "_emag", "_oryon"};
    bool is_reserved = !strncmp(name, "__", 2) && !strstr(name, "::");
    if (is_reserved) name = skip_reserved_start(name);
    size_t length = strcspn(name, "@");
    for (size_t i = 0; is_reserved && i < ARRAY_LENGTH(variants); i++) {
        const char *variant = strstr(name, variants[i]);
        if (variant) length = MIN(length, (size_t)(variant - name));
    }
    return memory_format("%.*s", (int)length, name);
}
