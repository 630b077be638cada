#include "profile/sources.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/source_file.h"

#include <string.h>

enum { SOURCE_SIZE_LIMIT = 64 << 20 };

static void split_lines(struct sources *sources, struct source *source, const void *bytes,
                        size_t size) {
    char *line = arena_copy(&sources->arena, bytes, size), *end = line + size;
    if (!strncmp(line, "\xef\xbb\xbf", 3)) line += 3;
    while (line < end) {
        char *newline = memchr(line, '\n', (size_t)(end - line));
        if (!newline) newline = end;
        *newline = 0;
        if (newline > line && newline[-1] == '\r') newline[-1] = 0;
        VECTOR_PUSH(&source->lines, line);
        line = newline + 1;
    }
}

static bool read_from_disk(struct sources *sources, struct source *source, const char *path) {
    CLEANUP(buffer_free) struct buffer contents = {0};
    AUTO_FREE char *real_path = realpath(path, NULL);
    if (!real_path || !source_file_is_named_as(real_path, SOURCE_FILE_ANY) ||
        file_read(real_path, SOURCE_SIZE_LIMIT, &contents) || !contents.size)
        return false;
    split_lines(sources, source, contents.data, contents.size);
    source->disk_path = arena_copy_string(&sources->arena, path);
    if (!sources->first_disk_path) sources->first_disk_path = source->disk_path;
    return true;
}

/* NULL unless OLD is whole components at the start of `path`. */
static char *apply_map(const char *map, const char *path) {
    const char *equals = strchr(map, '=');
    if (!equals) return NULL;
    size_t length = (size_t)(equals - map);
    while (length && map[length - 1] == '/') length--;
    if (strncmp(path, map, length) != 0 || (path[length] && path[length] != '/')) return NULL;
    return memory_format("%s%s", equals + 1, path + length);
}

char *sources_find_path(const struct sources *sources, const char *path) {
    for (size_t i = 0; i < sources->map_count; i++) {
        AUTO_FREE char *mapped = apply_map(sources->maps[i], path);
        if (mapped && !access(mapped, R_OK)) return TAKE(mapped);
    }
    return *path == '/' && !access(path, R_OK) ? memory_copy_string(path) : NULL;
}

static void find_on_disk(struct sources *sources, struct source *source, const char *path) {
    for (size_t i = 0; i < sources->map_count; i++) {
        AUTO_FREE char *mapped = apply_map(sources->maps[i], path);
        if (mapped && read_from_disk(sources, source, mapped)) return;
    }
    /* A relative path starts at some build's directory, and here would name another file. */
    if (*path == '/') read_from_disk(sources, source, path);
}

const struct source *sources_get(struct sources *sources, uint32_t file) {
    VECTOR_RESERVE(&sources->by_file, sources->profile->files.count);
    const struct profile_file *held = &sources->profile->files.items[file];
    struct source *source = sources->by_file.items[file];
    bool is_new = !source;
    if (is_new) source = arena_allocate(&sources->arena, sizeof *source);
    /* In a profile that is growing, the text may come after the first request for it. */
    if (held->size && !source->lines.count) split_lines(sources, source, held->text, held->size);
    else if (is_new && !held->text) find_on_disk(sources, source, held->path);
    return sources->by_file.items[file] = source;
}

const char *source_line(const struct source *source, uint32_t line) {
    return line && line <= source->lines.count ? source->lines.items[line - 1] : NULL;
}

void sources_free(struct sources *sources) {
    for (size_t i = 0; i < sources->by_file.capacity; i++)
        if (sources->by_file.items[i]) VECTOR_FREE(&sources->by_file.items[i]->lines);
    VECTOR_FREE(&sources->by_file);
    arena_free(&sources->arena);
}
