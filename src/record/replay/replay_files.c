/* Finds the files of a replay. A path is no proof: the file there may have been rebuilt. */
#include "base/cleanup.h"
#include "base/cursor.h"
#include "base/file.h"
#include "base/memory.h"
#include "image/file_view.h"
#include "record/replay/replay_state.h"

#include <inttypes.h>
#include <linux/fs.h>
#include <sys/ioctl.h>

enum { MOST_PROC_BYTES = 4 << 20 };

/* Takes `candidate`, which may be NULL. */
static bool accept_by_id(struct image *candidate, const struct replay_map *map,
                         struct image **file) {
    if (candidate && identity_is_same_id(map->build_id.hex, candidate->build_id.hex))
        *file = candidate;
    else image_close(candidate);
    return *file;
}

static struct image *open_path(const char *path) {
    int descriptor = file_view_open(FILE_VIEW_OWN, path);
    return descriptor < 0 ? NULL : image_open(descriptor);
}

static struct image *open_mapped(const struct replay_map *map) {
    if (*map->path == '/') return open_path(map->path);
    /* Every 64-bit process has the same vDSO, so this copies our own. */
    struct event_map vdso = {map->start, map->end, .path = map->path};
    struct image *file = NULL;
    if (map->start > UINT32_MAX && map->end - map->start <= (uint64_t)16 * (uint64_t)getpagesize())
        mapped_file_open(getpid(), getpid(), &vdso, &(struct spare_files){0}, &file);
    return file;
}

/* perf record keeps a copy of each file there, and perf archive brings it to another host. */
static struct image *open_cached(const struct replay_map *map) {
    const char *home = getenv("HOME"), *id = map->build_id.hex;
    if (!home) return NULL;
    AUTO_FREE char *path = memory_format("%s/.debug/.build-id/%.2s/%s/%s", home, id, id + 2,
                                         *map->path == '/' ? "elf" : "vdso");
    return open_path(path);
}

static enum replay_proof find_by_id(const struct replay *replay, const struct replay_map *map,
                                    struct image **file) {
    const struct replay_host *host = &replay->host;
    for (size_t i = 0; i < host->binary_count; i++)
        if (accept_by_id(open_path(host->binaries[i]), map, file)) return REPLAY_BY_BUILD_ID;
    struct image *candidate = open_mapped(map);
    enum replay_proof failure = candidate ? REPLAY_OTHER_BUILD : REPLAY_MISSING;
    if (accept_by_id(candidate, map, file) || accept_by_id(open_cached(map), map, file))
        return REPLAY_BY_BUILD_ID;
    const char *found =
        symbol_folders_find(replay->folders, &(struct identity){map->build_id}, map->path).binary;
    return found && accept_by_id(open_path(found), map, file) ? REPLAY_BY_BUILD_ID : failure;
}

bool replay_is_later(struct timespec time, struct timespec bound) {
    if (!bound.tv_sec) return false;
    return time.tv_sec != bound.tv_sec ? time.tv_sec > bound.tv_sec : time.tv_nsec > bound.tv_nsec;
}

/* An inode's number is used again as soon as a linker has replaced the file. Its generation tells,
 * and so does its time of change. Only that shows a file that was overwritten in place. */
static bool is_same_inode(const struct replay_host *host, const struct replay_map *map,
                          int descriptor) {
    struct stat status;
    long generation = 0;
    if (fstat(descriptor, &status) || status.st_ino != map->inode || status.st_dev != map->device)
        return false;
    bool has_generation = map->generation && !ioctl(descriptor, FS_IOC_GETVERSION, &generation);
    if (has_generation && (uint32_t)generation != (uint32_t)map->generation) return false;
    if (replay_is_later(status.st_ctim, host->ended) ||
        replay_is_later(status.st_ctim, map->made_by))
        return false;
    return has_generation || host->ended.tv_sec;
}

enum replay_proof replay_find_file(const struct replay *replay, const struct replay_map *map,
                                   struct image **file) {
    const struct replay_host *host = &replay->host;
    *file = NULL;
    if (*map->build_id.hex) return find_by_id(replay, map, file);
    struct image *candidate = host->is_this_host ? open_mapped(map) : NULL;
    if (!candidate) return host->is_this_host ? REPLAY_MISSING : REPLAY_UNPROVEN;
    if (*map->path == '/' ? is_same_inode(host, map, candidate->descriptor)
                          : host->has_this_kernel) {
        *file = candidate;
        return REPLAY_BY_INODE;
    }
    image_close(candidate);
    return REPLAY_UNPROVEN;
}

static struct build_id running_kernel_id(void) {
    CLEANUP(buffer_free) struct buffer notes = {0};
    file_read("/sys/kernel/notes", MOST_PROC_BYTES, &notes);
    for (struct cursor in = cursor_over(notes.data, notes.size); cursor_left(&in);) {
        uint64_t name_size = cursor_u32(&in), size = cursor_u32(&in), type = cursor_u32(&in);
        const uint8_t *name = cursor_bytes(&in, (name_size + 3) / 4 * 4);
        const uint8_t *id = cursor_bytes(&in, (size + 3) / 4 * 4);
        if (!in.failed && type == NT_GNU_BUILD_ID && name_size == sizeof "GNU" &&
            !memcmp(name, "GNU", sizeof "GNU"))
            return build_id_from_bytes(id, size);
    }
    return (struct build_id){""};
}

static uint64_t running_kernel_address(const char *symbol) {
    AUTO_FCLOSE FILE *list = fopen("/proc/kallsyms", "re");
    AUTO_FREE char *line = NULL, *ending = memory_format(" %s\n", symbol);
    size_t capacity = 0;
    while (list && getline(&line, &capacity, list) > 0)
        if (strstr(line, ending)) return strtoull(line, NULL, 16);
    return 0;
}

bool replay_find_kernel(const struct replay_host *host, const struct replay_map *map,
                        uint64_t *shift) {
    const char *bracket = strchr(map->path, ']');
    bool is_same = *map->build_id.hex
                       ? identity_is_same_id(map->build_id.hex, running_kernel_id().hex)
                       : host->has_this_kernel;
    if (!is_same || !bracket || !map->file_offset) return false;
    uint64_t address = running_kernel_address(bracket + 1);
    *shift = address - map->file_offset;
    return address && (*map->build_id.hex || !*shift);
}

bool replay_has_module(const struct replay_map *map) {
    const char *base = file_base_name(map->path);
    base += *base == '[';
    AUTO_FREE char *name = memory_format("%.*s ", (int)strcspn(base, ".]"), base);
    AUTO_FREE char *address = memory_format(" 0x%" PRIx64, map->start);
    for (char *dash; (dash = strchr(name, '-'));) *dash = '_';
    CLEANUP(buffer_free) struct buffer list = {0};
    file_read("/proc/modules", MOST_PROC_BYTES, &list);
    for (char *rest = (char *)buffer_string(&list), *line; (line = strsep(&rest, "\n"));)
        if (!strncmp(line, name, strlen(name))) return strstr(line, address);
    return false;
}
