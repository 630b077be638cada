/* What a profile file holds, as the writer takes it and the reader hands it over.
 *
 * Runs, processes, threads, images, metrics, locations and stacks are each numbered from 0 in the
 * order of their definition, and defined before their first use. ID_NONE refers to nothing. Times
 * count from the start of the run. No string is NULL; one that is not known is empty. Strings are
 * raw bytes from the profiled system, to be escaped by whatever shows them. The enumerations'
 * values are part of the format: add to their ends only. */
#pragma once

#include "base/id_map.h"
#include "store/lacks.h"
#include "store/metrics.h"

#include <stdbool.h>

enum { STORE_FORMAT_VERSION = 1 };

/* One recording. */
struct store_run {
    const char *const *arguments; /* The command, or the command line of an attached process. */
    uint32_t argument_count;
    const char *directory, *host, *architecture;
    const char *sampler; /* "perf" or "ptrace", or the format that it was imported from. */
    uint32_t frequency_hz;
    uint64_t started_unix_ns;
    bool attached;
    bool kernel_stacks; /* Samples in the kernel have the kernel's frames. */
    uint32_t lacks;     /* enum store_lack */
};

/* The last record of a run that was ended properly. */
struct store_run_end {
    uint32_t run;
    uint64_t duration_ns;
    int32_t exit_code; /* -1 if a signal ended the command, or if it was left running. */
    int32_t signal;    /* The signal that ended it, or 0. */
};

struct store_process {
    uint32_t run;
    uint32_t parent; /* A process, or ID_NONE. */
    uint32_t pid;
};

struct store_thread {
    uint32_t process;
    uint32_t tid;
};

enum store_image_kind {
    STORE_IMAGE_ELF,    /* Addresses are the file's link-time addresses. The vDSO is one too. */
    STORE_IMAGE_UNREAD, /* A file that could not be opened. Addresses are file offsets. */
    STORE_IMAGE_KERNEL, /* Addresses are the running kernel's. */
    STORE_IMAGE_JIT,    /* One process's anonymous code. Addresses are that process's. */
    STORE_IMAGE_KIND_COUNT
};

/* One build of one file. Two images may have the same path. */
struct store_image {
    enum store_image_kind kind;
    const char *path;     /* Or "[vdso]", "[kernel]", "[jit]". */
    const char *build_id; /* In hexadecimal. */
};

/* What was found to name an image's code with. */
enum store_naming {
    STORE_NAMING_NOTHING, /* Unreadable or damaged; a note gives the cause. */
    STORE_NAMING_EXPORTS, /* Stripped: dynamic symbols only. */
    STORE_NAMING_SYMBOLS, /* Functions but no lines: built without -g. */
    STORE_NAMING_LINES,
    STORE_NAMING_COUNT
};

/* Frames that stand for what is not known. */
enum store_marker {
    /* At the root of a stack that did not reach its own. Each is shown as [incomplete]. */
    STORE_MARKER_NO_UNWIND_DATA,
    STORE_MARKER_STACK_UNREADABLE,
    STORE_MARKER_UNKNOWN_REGISTER,
    STORE_MARKER_BAD_FRAME,
    STORE_MARKER_DEPTH_LIMIT,
    /* A leaf: time in the kernel, under whichever callers are known, if any. */
    STORE_MARKER_SYSTEM,
    /* Whole stacks of one frame. */
    STORE_MARKER_UNSAMPLED, /* The time was measured, but no sample or look fell in it. */
    STORE_MARKER_LOST,      /* The records of this time were lost. */
    STORE_MARKER_HIDDEN,    /* The process may not be inspected: setuid, or not dumpable. */
    /* Code outside any known mapping. */
    STORE_MARKER_UNKNOWN_CODE,
    /* The leaf of a blocked sample, and no frame. Each has one store_frame, whose name is what was
     * waited for, and whose line is the enum store_wait. */
    STORE_MARKER_WAIT_TARGET,
    STORE_MARKER_COUNT
};

static inline bool store_marker_is_incomplete(enum store_marker marker) {
    return marker <= STORE_MARKER_DEPTH_LIMIT;
}

enum store_location_kind {
    STORE_LOCATION_CODE,     /* A leaf's instruction, or the last byte of a caller's call. */
    STORE_LOCATION_FUNCTION, /* Somewhere in the function at `address`; the line is not known. */
    STORE_LOCATION_MARKER,   /* `address` is an enum store_marker, and `image` is ID_NONE. */
    STORE_LOCATION_KIND_COUNT
};

struct store_location {
    enum store_location_kind kind;
    uint32_t image;
    uint64_t address;
    /* Where the unwind entry that holds `address` starts, which groups code that has no name.
     * Equal to `address` if there is none. */
    uint64_t function_address;
};

/* A stack is its leaf and the stack of the leaf's callers. */
struct store_stack {
    uint32_t parent; /* An earlier stack, or ID_NONE at the root. */
    uint32_t location;
};

/* A function at a location. Names arrive after the location, or never. */
struct store_frame {
    const char *symbol;        /* As in the binary, without a suffix such as .cold or .isra.0. */
    const char *name;          /* Demangled, without parameters. Empty if there is no symbol. */
    const char *function_file; /* Where the function is defined. Keeps static namesakes apart. */
    uint32_t function_line;
    const char *file; /* Where in it this location is. For a caller of inlined code, the call. */
    uint32_t line;    /* 0 if not known. */
};

enum store_state {
    STORE_STATE_USER,
    STORE_STATE_SYSTEM,
    STORE_STATE_RUNNABLE,
    STORE_STATE_BLOCKED,
    STORE_STATE_UNKNOWN, /* Only with STORE_MARKER_LOST or STORE_MARKER_HIDDEN. */
    STORE_STATE_COUNT
};

enum store_wait {
    STORE_WAIT_NONE, /* Not blocked. */
    STORE_WAIT_SLEEP,
    STORE_WAIT_LOCK,
    STORE_WAIT_FILE,
    STORE_WAIT_PIPE,
    STORE_WAIT_SOCKET,
    STORE_WAIT_TERMINAL, /* Input. A blocked write to a terminal is STORE_WAIT_FILE. */
    STORE_WAIT_POLL,
    STORE_WAIT_CHILD,
    STORE_WAIT_PAGE_FAULT,
    STORE_WAIT_OTHER,
    STORE_WAIT_COUNT
};

enum store_sample_flag {
    /* Not an observation of its own, and not counted as a sample: more of a wait that is already
     * in the file, a wait for a CPU beside a sample, or time with no stack. */
    STORE_SAMPLE_DERIVED = 1 << 0,
    /* The weight was measured for this very stack, so it has no sampling error. */
    STORE_SAMPLE_EXACT = 1 << 1,
    /* The outer frames were read a moment after the sample, while the thread ran on, or the caller
     * of a waiting leaf was deduced from the code. */
    STORE_SAMPLE_INFERRED = 1 << 2,
    /* The stack is taken from the samples around it: system time, or a wait for a CPU. */
    STORE_SAMPLE_PLACED = 1 << 3,
    /* The wait had not ended at the end of this sample. The thread's next sample, if it has one,
     * is more of it. */
    STORE_SAMPLE_OPEN = 1 << 4,
};

/* A stretch of one thread's life: from `start_ns`, for `weight_ns`. A thread's samples come in
 * order and never overlap, and they leave no gap while sampling is on. Many short stretches
 * of one kind are gathered into the sample nearest to them, so a sample's place in time is only as
 * fine as the sampling. */
struct store_sample {
    uint64_t start_ns, weight_ns;
    uint32_t stack;
    uint8_t state; /* enum store_state */
    uint8_t wait;  /* enum store_wait */
    uint8_t flags; /* enum store_sample_flag */
};

/* The recorder was behind, so the kernel dropped records or the ptrace sampler took none. */
struct store_loss {
    uint32_t run;
    uint64_t time_ns;
    uint64_t samples;
    uint64_t other_records;
};

/* Something other than time that stacks are weighed by. Runs may each define the same one. */
struct store_metric {
    const char *name; /* Such as "page-faults". Never "time". */
    const char *unit; /* What a weight counts: "events", "bytes" or "ns". */
};

/* A sample of a metric: a point in a thread's life that stands for `weight` of the metric's unit.
 */
struct store_event {
    uint64_t time_ns, weight;
    uint32_t stack;
    uint8_t state; /* enum store_state */
    bool is_exact; /* The weight was measured, and has no sampling error. */
};

/* A moment that the user named. */
struct store_mark {
    uint32_t run;
    uint64_t time_ns;
    const char *text;
};

/* Sampling was turned on or off. A run starts with it on, and while it is off the run's threads
 * have no samples. A run's changes come in order. */
struct store_sampling {
    uint32_t run;
    uint64_t time_ns;
    bool on;
};
