#include "sampler/proc.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/memory.h"

#include <dirent.h>
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/uio.h>

enum { MAX_FILE_BYTES = 256 << 20, PF_EXITING = 0x4, PF_KTHREAD = 0x200000 };

static int open_thread_file(pid_t pid, pid_t tid, const char *name) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/task/%d/%s", pid, tid, name);
    return open(path, O_RDONLY | O_CLOEXEC);
}

static int read_thread_file(pid_t pid, pid_t tid, const char *name, struct buffer *text) {
    AUTO_CLOSE int descriptor = open_thread_file(pid, tid, name);
    int code = descriptor < 0 ? errno : file_read_descriptor(descriptor, MAX_FILE_BYTES, text);
    buffer_string(text);
    return code;
}

bool proc_read_stat(pid_t pid, pid_t tid, struct proc_stat *stat) {
    enum { STATE_FIELD = 3, FLAGS_FIELD = 9, EXIT_SIGNAL_FIELD = 38, CPU_FIELD = 39 };
    CLEANUP(buffer_free) struct buffer text = {0};
    if (read_thread_file(pid, tid, "stat", &text)) return false;
    /* The name may hold anything, brackets and spaces too. */
    const char *name = strchr((char *)text.data, '('), *field = strrchr((char *)text.data, ')');
    if (!name || !field || field < name || !field[1]) return false;
    *stat = (struct proc_stat){.state = field[2]};
    snprintf(stat->name, sizeof stat->name, "%.*s", (int)(field - name - 1), name + 1);
    for (int number = STATE_FIELD; (field = strchr(field + 1, ' ')); number++) {
        if (number == FLAGS_FIELD) stat->exiting = strtoul(field, NULL, 10) & PF_EXITING;
        if (number == FLAGS_FIELD) stat->is_kernel = strtoul(field, NULL, 10) & PF_KTHREAD;
        if (number == EXIT_SIGNAL_FIELD) stat->exit_signal = (int)strtol(field, NULL, 10);
        if (number == CPU_FIELD) stat->cpu = (int)strtol(field, NULL, 10);
    }
    return true;
}

bool proc_read_live_stat(pid_t pid, pid_t tid, struct proc_stat *stat) {
    return proc_read_stat(pid, tid, stat) && !stat->exiting;
}

bool proc_is_alive(pid_t pid, pid_t tid) {
    struct proc_stat stat;
    return proc_read_live_stat(pid, tid, &stat);
}

/* `label` starts with the newline before it. */
static long read_status_number(pid_t tid, const char *label, long fallback) {
    CLEANUP(buffer_free) struct buffer text = {0};
    const char *field =
        read_thread_file(tid, tid, "status", &text) ? NULL : strstr((char *)text.data, label);
    return field ? strtol(field + strlen(label), NULL, 10) : fallback;
}

pid_t proc_read_process(pid_t tid) {
    return (pid_t)read_status_number(tid, "\nTgid:", 0);
}

uid_t proc_read_owner(pid_t tid) {
    return (uid_t)read_status_number(tid, "\nUid:", -1);
}

static uint64_t signal_set(const char *status, const char *label) {
    const char *field = strstr(status, label);
    return field ? strtoull(field + strlen(label), NULL, 16) : 0;
}

bool proc_read_signals(pid_t tid, struct proc_signals *signals) {
    CLEANUP(buffer_free) struct buffer text = {0};
    if (read_thread_file(tid, tid, "status", &text)) return false;
    const char *status = (char *)text.data;
    *signals =
        (struct proc_signals){signal_set(status, "\nSigPnd:") | signal_set(status, "\nShdPnd:"),
                              signal_set(status, "\nSigBlk:"), signal_set(status, "\nSigCgt:")};
    return true;
}

void proc_list_threads(pid_t pid, struct pid_list *tids) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/task", pid);
    tids->count = 0;
    DIR *folder = opendir(path);
    if (!folder) return;
    for (struct dirent *entry; (entry = readdir(folder));)
        if (entry->d_name[0] != '.') VECTOR_PUSH(tids, (pid_t)strtol(entry->d_name, NULL, 10));
    closedir(folder);
}

void proc_list_children(pid_t pid, pid_t tid, struct pid_list *pids) {
    CLEANUP(buffer_free) struct buffer text = {0};
    pids->count = 0;
    if (read_thread_file(pid, tid, "children", &text)) return;
    char *next = (char *)text.data;
    for (long child; (child = strtol(next, &next, 10)) > 0;) VECTOR_PUSH(pids, (pid_t)child);
}

/* "start-end rwxp offset major:minor inode   path" */
static bool parse_mapping(char *line, struct proc_mapping *mapping) {
    struct event_map *map = &mapping->map;
    map->start = strtoull(line, &line, 16);
    if (*line != '-') return false;
    map->end = strtoull(line + 1, &line, 16);
    if (strnlen(line, 6) < 6) return false;
    mapping->writable = line[2] == 'w';
    mapping->executable = line[3] == 'x';
    mapping->shared = line[4] == 's';
    map->file_offset = strtoull(line + 6, &line, 16);
    if (!*line || !(line = strchr(line + 1, ' '))) return false;
    map->inode = strtoull(line, &line, 10);
    map->path = line + strspn(line, " ");
    return true;
}

int proc_read_maps(pid_t pid, pid_t tid, struct proc_maps *maps) {
    maps->mappings.count = maps->text.size = 0;
    AUTO_CLOSE int descriptor = open_thread_file(pid, tid, "maps");
    int code =
        descriptor < 0 ? errno : file_read_descriptor(descriptor, MAX_FILE_BYTES, &maps->text);
    if (code) return code;
    /* The text comes a page at a time, and ends with no error if the program goes meanwhile. */
    char byte;
    if (pread(descriptor, &byte, 1, 0) != 1) return ESRCH;
    proc_maps_parse(maps);
    return 0;
}

void proc_maps_parse(struct proc_maps *maps) {
    char *rest = (char *)buffer_string(&maps->text);
    for (char *line; (line = strsep(&rest, "\n"));) {
        struct proc_mapping mapping = {0};
        if (parse_mapping(line, &mapping)) VECTOR_PUSH(&maps->mappings, mapping);
    }
}

void proc_maps_free(struct proc_maps *maps) {
    VECTOR_FREE(&maps->mappings);
    buffer_free(&maps->text);
}

void proc_maps_send(const struct proc_maps *maps, struct event about, struct event_sink *sink) {
    about.kind = EVENT_UNMAP_ALL;
    event_send(sink, about);
    about.kind = EVENT_MAP;
    VECTOR_FOR_EACH (mapping, &maps->mappings) {
        about.map = mapping->map;
        if (mapping->executable) event_send(sink, about);
    }
}

int proc_send_maps(pid_t pid, pid_t tid, uint64_t time_ns, struct event_sink *sink) {
    CLEANUP(proc_maps_free) struct proc_maps maps = {0};
    int code = proc_read_maps(pid, tid, &maps);
    if (!code) proc_maps_send(&maps, (struct event){EVENT_MAP, time_ns, pid, tid}, sink);
    return code;
}

void proc_send_name(pid_t pid, pid_t tid, uint64_t time_ns, struct event_sink *sink) {
    CLEANUP(buffer_free) struct buffer text = {0};
    if (read_thread_file(pid, tid, "comm", &text) || !text.size) return;
    text.data[text.size - 1] = 0;
    event_send(sink, (struct event){EVENT_NAME, time_ns, pid, tid, .name = (char *)text.data});
}

ssize_t proc_read_memory(pid_t tid, uint64_t address, void *bytes, size_t size) {
    struct iovec local = {bytes, size}, remote = {(void *)(uintptr_t)address, size};
    return process_vm_readv(tid, &local, 1, &remote, 1, 0);
}

const struct cpu *proc_read_cpu(pid_t tid) {
    char path[64];
    uint8_t identity[EI_NIDENT];
    snprintf(path, sizeof path, "/proc/%d/exe", tid);
    AUTO_CLOSE int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    bool narrow = descriptor >= 0 && read(descriptor, identity, EI_NIDENT) == EI_NIDENT &&
                  identity[EI_CLASS] == ELFCLASS32;
    const struct cpu *native = cpu_get(CPU_NATIVE);
    if (!narrow) return native;
    return native->kind == CPU_X86_64 ? cpu_get(CPU_X86_32) : NULL;
}

uint64_t proc_read_auxiliary_value(pid_t tid, uint64_t type) {
    enum { MOST_BYTES = 4096 };
    AUTO_FREE char *path = memory_format("/proc/%d/auxv", tid);
    CLEANUP(buffer_free) struct buffer vector = {0};
    if (file_read(path, MOST_BYTES, &vector)) return 0;
    const Elf64_auxv_t *entries = (const void *)vector.data;
    for (size_t i = 0; i < vector.size / sizeof *entries; i++)
        if (entries[i].a_type == type) return entries[i].a_un.a_val;
    return 0;
}
