/* What /proc says about a process or a thread. Reading it never disturbs them. */
#pragma once

#include "base/buffer.h"
#include "base/vector.h"
#include "sampler/event.h"

enum { PROC_NAME_BYTES = 64 };

struct proc_stat {
    char name[PROC_NAME_BYTES];
    char state;
    bool exiting; /* Or already dead. */
    bool is_kernel;
    int exit_signal;
    int cpu; /* Where it last ran, or waits to. */
};

bool proc_read_stat(pid_t pid, pid_t tid, struct proc_stat *stat);

/* Whether the thread is there, and not exiting. */
bool proc_read_live_stat(pid_t pid, pid_t tid, struct proc_stat *stat);
bool proc_is_alive(pid_t pid, pid_t tid);

/* The process that a thread belongs to, or 0. */
pid_t proc_read_process(pid_t tid);

/* The thread's real user, or -1. */
uid_t proc_read_owner(pid_t tid);

/* Signal 1 is the lowest bit of each. */
struct proc_signals {
    uint64_t pending, blocked, caught;
};

bool proc_read_signals(pid_t tid, struct proc_signals *signals);

/* Of a 64-bit process, such as that of AT_RANDOM. 0 if it cannot be read. */
uint64_t proc_read_auxiliary_value(pid_t tid, uint64_t type);

struct pid_list {
    pid_t *items;
    size_t count, capacity;
};

/* These replace the list's contents, and leave it empty on failure. */
void proc_list_threads(pid_t pid, struct pid_list *tids);
void proc_list_children(pid_t pid, pid_t tid, struct pid_list *pids);

struct proc_mapping {
    struct event_map map;
    bool writable, executable, shared;
    uint64_t checked_ns; /* For the caller: when it was last found to hold still. */
};

struct proc_maps {
    VECTOR(struct proc_mapping) mappings; /* In order of address. */
    struct buffer text;                   /* Holds their paths. */
};

/* Replaces the contents of `maps`, with all of the mappings or none. Returns 0 or an errno. */
int proc_read_maps(pid_t pid, pid_t tid, struct proc_maps *maps);
/* Fills in the mappings from `text`. */
void proc_maps_parse(struct proc_maps *maps);
void proc_maps_free(struct proc_maps *maps);

/* Sends EVENT_UNMAP_ALL and the executable mappings, for the time and thread of `about`. */
void proc_maps_send(const struct proc_maps *maps, struct event about, struct event_sink *sink);

/* Reads and sends them. Returns 0, or an errno if it has sent nothing. */
int proc_send_maps(pid_t pid, pid_t tid, uint64_t time_ns, struct event_sink *sink);

/* Sends the thread's name, if it can be read. */
void proc_send_name(pid_t pid, pid_t tid, uint64_t time_ns, struct event_sink *sink);

/* Returns how many bytes could be read, or -1 with errno set. */
ssize_t proc_read_memory(pid_t tid, uint64_t address, void *bytes, size_t size);

/* The kind of program that the thread runs. NULL for 32-bit ARM, which dwell does not know. */
const struct cpu *proc_read_cpu(pid_t tid);
