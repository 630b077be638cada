#include "record/namer/namer_catalog.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"
#include "image/file_view.h"

#include <fcntl.h>
#include <libdeflate.h>
#include <string.h>
#include <sys/stat.h>

/* The headers and the build id lie within this much. */
enum { FINGERPRINT_BYTES = 1024 };
/* Each view takes two of the recorder's descriptors. */
enum { MAX_VIEWS = 32 };
enum { PROC_FILE_MAX_BYTES = 1 << 20, STAT_FIELDS_FROM_NAME_TO_START = 20 };

static const char *read_process_file(pid_t pid, const char *name, struct buffer *text) {
    AUTO_FREE char *path = memory_format("/proc/%d/%s", pid, name);
    text->size = 0;
    return file_read(path, PROC_FILE_MAX_BYTES, text) ? "" : buffer_string(text);
}

/* The last number of a line: the id used for files, or the pid in the innermost namespace. */
static unsigned last_number(const char *status, const char *label, unsigned fallback) {
    const char *line = strstr(status, label);
    const char *tab = line ? memrchr(line, '\t', 1 + strcspn(line + 1, "\n")) : NULL;
    return tab ? (unsigned)strtoul(tab, NULL, 10) : fallback;
}

static int64_t start_time_unix_s(const char *stat) {
    const char *field = strrchr(stat, ')');
    for (int i = 0; field && i < STAT_FIELDS_FROM_NAME_TO_START; i++)
        field = strchr(field + 1, ' ');
    if (!field) return 0;
    uint64_t boot_ns = clock_read_ns(CLOCK_REALTIME) - clock_read_ns(CLOCK_BOOTTIME);
    return (int64_t)(boot_ns / SECOND_NS) + strtoll(field, NULL, 10) / sysconf(_SC_CLK_TCK);
}

static bool identify_view(const char *process, uint64_t identity[3]) {
    AUTO_FREE char *root_path = memory_format("%s/root", process);
    AUTO_FREE char *mounts_path = memory_format("%s/ns/mnt", process);
    struct stat root, mounts;
    if (stat(root_path, &root) || stat(mounts_path, &mounts)) return false;
    identity[0] = root.st_dev;
    identity[1] = root.st_ino;
    identity[2] = mounts.st_ino;
    return true;
}

static uint32_t find_view(struct namer_catalog *catalog, pid_t pid) {
    AUTO_FREE char *process = memory_format("/proc/%d", pid);
    struct namer_view view, own;
    if (!identify_view(process, view.identity) || !identify_view("/proc/self", own.identity) ||
        !memcmp(view.identity, own.identity, sizeof view.identity))
        return ID_NONE;
    for (uint32_t id = 0; id < catalog->views.count; id++)
        if (!memcmp(catalog->views.items[id].identity, view.identity, sizeof view.identity))
            return id;
    if (catalog->views.count == MAX_VIEWS) return ID_NONE;
    AUTO_CLOSE int directory = open(process, O_PATH | O_CLOEXEC);
    view.root = openat(directory, "root", O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (view.root < 0) return ID_NONE;
    view.mounts = openat(directory, "ns/mnt", O_RDONLY | O_CLOEXEC);
    VECTOR_PUSH(&catalog->views, view);
    return (uint32_t)catalog->views.count - 1;
}

static void examine_file(int descriptor, struct stat *status, struct namer_facts *facts) {
    uint8_t start[FINGERPRINT_BYTES];
    if (fstat(descriptor, status)) return;
    ssize_t got = pread(descriptor, start, sizeof start, 0);
    facts->fingerprint = libdeflate_crc32(0, start, (size_t)MAX(got, 0));
    facts->modified_unix_s = status->st_mtime;
}

struct namer_facts namer_catalog_examine(struct namer_catalog *catalog,
                                         const struct store_image *description, int descriptor,
                                         pid_t pid) {
    struct namer_facts facts = {.kind = description->kind};
    snprintf(facts.identity.build_id.hex, sizeof facts.identity.build_id.hex, "%s",
             description->build_id);
    /* If the process is gone, the image gets the rights of whoever could have written it. */
    struct stat file = {.st_uid = geteuid(), .st_gid = getegid()};
    if (descriptor >= 0) examine_file(descriptor, &file, &facts);
    CLEANUP(buffer_free) struct buffer text = {0};
    const char *status = read_process_file(pid, "status", &text);
    facts.owner.user = last_number(status, "\nUid:", file.st_uid);
    facts.owner.group = last_number(status, "\nGid:", file.st_gid);
    facts.owner.inner_pid = (pid_t)last_number(status, "\nNStgid:", (unsigned)pid);
    if (facts.kind == STORE_IMAGE_JIT)
        facts.owner.started_unix_s = start_time_unix_s(read_process_file(pid, "stat", &text));
    facts.owner.view = find_view(catalog, pid);
    return facts;
}

void namer_catalog_add_image(struct namer_catalog *catalog, uint32_t id, const char *path,
                             const struct namer_facts *facts, int descriptor) {
    VECTOR_RESERVE(&catalog->images, id + 1);
    catalog->images.count = MAX(catalog->images.count, id + 1);
    struct namer_image *image = &catalog->images.items[id];
    *image = (struct namer_image){memory_copy_string(path), *facts, .limit = SYMBOLS_LINES};
    if (descriptor >= 0) mapped_elf_map(&image->file, descriptor);
}

void namer_catalog_give_file(struct namer_image *image, int descriptor) {
    mapped_elf_free(&image->file);
    examine_file(descriptor, &(struct stat){0}, &image->facts);
    mapped_elf_map(&image->file, descriptor);
}

bool namer_catalog_is_unchanged(const struct namer_image *image) {
    size_t size = MIN(image->file.size, FINGERPRINT_BYTES);
    return libdeflate_crc32(0, image->file.bytes, size) == image->facts.fingerprint;
}

int namer_catalog_root(const struct namer_catalog *catalog, const struct namer_owner *owner) {
    return owner->view < catalog->views.count ? catalog->views.items[owner->view].root
                                              : FILE_VIEW_OWN;
}

bool namer_catalog_holds_descriptor(struct namer_catalog *catalog, int descriptor) {
    VECTOR_FOR_EACH (view, &catalog->views)
        if (view->root == descriptor) return true;
    VECTOR_FOR_EACH (jitdump, &catalog->jitdumps)
        if (jitdump->descriptor == descriptor) return true;
    return catalog->has_stored_code && catalog->stored_code == descriptor;
}

void namer_catalog_free(struct namer_catalog *catalog) {
    VECTOR_FOR_EACH (image, &catalog->images) {
        free(image->path);
        free(image->found_path);
        mapped_elf_free(&image->file);
    }
    VECTOR_FOR_EACH (view, &catalog->views) {
        cleanup_close(&view->root);
        cleanup_close(&view->mounts);
    }
    VECTOR_FOR_EACH (jitdump, &catalog->jitdumps) close(jitdump->descriptor);
    if (catalog->has_stored_code) close(catalog->stored_code);
    VECTOR_FREE(&catalog->images);
    VECTOR_FREE(&catalog->views);
    VECTOR_FREE(&catalog->jitdumps);
    string_table_free(&catalog->sources);
}
