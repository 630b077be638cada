#include "serve/bundle.h"

#include "base/buffer.h"
#include "base/cleanup.h"
#include "base/memory.h"
#include "base/vector.h"
#include "serve/assets.h"

#include <fnmatch.h>
#include <string.h>

#define IMPORT "\nimport {"
#define FROM "} from \"./"
#define EXPORT "\nexport "

struct bundle {
    struct buffer text;
    VECTOR(const struct asset *) begun;
};

static void put(struct buffer *out, const char *start, const char *end) {
    buffer_append(out, start, (size_t)(end - start));
}

/* Of what follows `export`. */
static void put_declared_name(struct buffer *names, const char *declaration) {
    const char *name = declaration + strcspn(declaration, " ") + 1;
    if (!strncmp(name, "function ", strlen("function "))) name += strlen("function ");
    buffer_printf(names, "%.*s, ", (int)strcspn(name, " ("), name);
}

/* Each module is a block, which ends by filing its exports under its name. */
static void add_module(struct bundle *bundle, const char *name) {
    const struct asset *module = asset_find(name);
    VECTOR_FOR_EACH (begun, &bundle->begun)
        if (*begun == module) return;
    if (!module) return;
    VECTOR_PUSH(&bundle->begun, module);
    CLEANUP(buffer_free) struct buffer body = {0};
    CLEANUP(buffer_free) struct buffer exports = {0};
    AUTO_FREE char *text = memory_format("\n%s", module->bytes);
    const char *rest = text;
    for (const char *at, *from; (at = strstr(rest, IMPORT)) && (from = strstr(at, FROM));) {
        const char *file = from + strlen(FROM);
        AUTO_FREE char *imported = memory_format("%.*s", (int)strcspn(file, "\""), file);
        add_module(bundle, imported);
        put(&body, rest, at);
        buffer_printf(&body, "\nconst {");
        put(&body, at + strlen(IMPORT), from);
        buffer_printf(&body, "} = modules[\"%s\"]", imported);
        rest = file + strlen(imported) + 1;
    }
    for (const char *at; (at = strstr(rest, EXPORT)); rest = at + strlen(EXPORT)) {
        put(&body, rest, at + 1);
        put_declared_name(&exports, at + strlen(EXPORT));
    }
    buffer_printf(&bundle->text, "{%s%smodules[\"%s\"] = { %s};\n}\n", buffer_string(&body), rest,
                  name, buffer_string(&exports));
}

char *bundle_script(const char *entry) {
    struct bundle bundle = {0};
    buffer_printf(&bundle.text, "const modules = {};\n");
    add_module(&bundle, entry);
    VECTOR_FREE(&bundle.begun);
    return buffer_take_string(&bundle.text);
}

char *bundle_styles(void) {
    struct buffer text = {0};
    for (const struct asset *asset = assets; asset->name; asset++)
        if (!fnmatch("*.css", asset->name, 0)) put(&text, asset->bytes, asset->bytes + asset->size);
    return buffer_take_string(&text);
}
