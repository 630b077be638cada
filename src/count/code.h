/* Machine code as counting needs it: whether a function's first instructions can be moved aside
 * for a jump, and the detour that then runs them. There is a file for each CPU. */
#pragma once

#include "base/buffer.h"
#include "base/cpu.h"
#include "base/id_map.h"
#include "base/vector.h"

#include <sys/types.h>

extern const enum cpu_kind code_cpu;

/* The size of a jump, and how far from the start of its file's code a detour may be. */
#ifdef __aarch64__
enum { CODE_JUMP_BYTES = 4, CODE_REACH_BYTES = 96 << 20 };
#else
enum { CODE_JUMP_BYTES = 5, CODE_REACH_BYTES = 3 << 29 };
#endif

enum { CODE_MAX_WINDOW_BYTES = 1024, CODE_DETOUR_ALIGNMENT = 16 };

/* Bytes at a link-time address. */
struct code_span {
    const uint8_t *bytes;
    uint64_t address, size;
};

/* A call or a jump out of a function. */
struct code_exit {
    uint64_t target;
    bool is_call, through_slot; /* `target` is then the slot's address. */
};

/* A word of the stack that an instruction reads. */
struct code_stack_read {
    uint64_t address;
    uint8_t base; /* The register, in DWARF's numbering. */
    int64_t offset;
};

/* A switch's table of distances from `base`, in instructions or in bytes. */
struct code_table {
    uint64_t address, base;
    uint32_t count;
    uint8_t width;
};

struct code_survey {
    const char *obstacle; /* Why the entry cannot be patched, or NULL. */
    uint32_t window;      /* How many bytes have to move. It may take in padding after the end. */
    uint64_t starts;      /* A bit for each of the first 64 bytes at which an instruction starts. */
    bool makes_system_call, has_computed_jump;
    uint32_t link_reads;              /* How often it takes its return address from a register. */
    VECTOR(uint64_t) addresses;       /* Those that it works out, as of its jump tables. */
    VECTOR(struct code_table) tables; /* Where their layout is known. */
    VECTOR(struct code_exit) exits;
    VECTOR(struct code_stack_read) stack_reads;
};

/* Replaces the survey's contents. `slack` bytes after the function belong to no other. */
void code_survey(struct code_span function, uint64_t slack, struct code_survey *survey);
void code_survey_clear(struct code_survey *survey);
void code_survey_free(struct code_survey *survey);

/* The slot that a stub of the procedure linkage table jumps through, or 0. */
uint64_t code_stub_slot(struct code_span stub);

enum code_reference_kind {
    CODE_REFERENCE_FAR,  /* A call or jump that can be pointed at a detour. */
    CODE_REFERENCE_NEAR, /* A jump that cannot. */
    CODE_REFERENCE_ADDRESS,
};

struct code_reference {
    uint64_t target, end; /* `end` is that of the instruction. */
    enum code_reference_kind kind;
    bool is_call;
};

/* Calls `found` for all bytes that look like a reference to an address whose bit is set in
 * `wanted`, counted from the start of `text`. They may be the middle of other instructions. */
void code_find_references(struct code_span text, const uint8_t *wanted,
                          void (*found)(void *context, struct code_reference reference),
                          void *context);
/* An instruction that decoding a function from its start has come to. */
struct code_bookmark {
    uint64_t function, instruction;
};

/* Whether decoding `function` from its start comes to that very reference. It goes on from the
 * bookmark where it can, so that references in ascending order take one pass. */
bool code_confirm_reference(struct code_span function, struct code_reference reference,
                            struct code_bookmark *bookmark);

/* What an instruction of a detour stands for. */
struct code_mark {
    uint64_t original; /* The runtime address at which the program would be. */
    uint32_t offset;   /* In the detours. */
    uint32_t pushed;   /* Bytes on the stack that it would not have there. */
};

/* Detours under construction, which will be at `address`. */
struct code_detours {
    uint64_t address;
    struct buffer bytes;
    VECTOR(struct code_mark) marks;
    struct id_map redirected; /* For functions whose calls are patched, their probes' offsets. */
};

/* The most that the detours of so many functions can take. */
uint64_t code_detour_bound(uint64_t function_count, uint64_t window_bytes);

/* `runtime_entry` is the address of dwell_count_entry. */
void code_begin_detours(struct code_detours *detours, uint64_t runtime_entry);
/* Adds code that enters the runtime with a probe of the function at `original`. Returns where. */
uint64_t code_add_probe(struct code_detours *detours, uint32_t probe, uint64_t original);
/* Adds a copy of `window`, which has its runtime address, and the way back. Returns where, or 0 if
 * something that it refers to is too far off. */
uint64_t code_add_window(struct code_detours *detours, struct code_span window);
void code_detours_free(struct code_detours *detours);

struct code_patch {
    uint64_t address;
    uint8_t size, bytes[8];
};

struct code_patch code_patch_entry(struct code_span window, uint64_t detour);
/* For a CODE_REFERENCE_FAR that ends at `end`. */
struct code_patch code_patch_reference(uint64_t end, uint64_t detour);
/* Where an entry that has been patched before leads, or 0. */
uint64_t code_patched_target(struct code_span present);

/* How many bytes a thread at `offset` in a return stub has on the stack beyond its caller's. */
uint32_t code_stub_pushed(uint32_t offset);

enum code_relocation {
    CODE_RELOCATION_OTHER,
    CODE_RELOCATION_ADDRESS,
    CODE_RELOCATION_LAZY,
    CODE_RELOCATION_RESOLVED
};
enum code_relocation code_relocation_kind(uint32_t type);

uint64_t code_ticks(void);
/* Tells the runtime that is in `arena` of the CPU, and of the process in which it is at `base`. */
void code_adapt_runtime(uint8_t *arena, uint64_t base, pid_t tid);
