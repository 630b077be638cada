/* A static ARM64 program under qemu-aarch64, stepped through that emulator's debugging stub. */
#pragma once

#include "base/cpu.h"
#include "base/stack_view.h"

#include <stdio.h>
#include <sys/types.h>

enum { EMULATED_WINDOW_BYTES = 1024 };

struct emulated {
    struct stack_view view; /* Of its memory, until the next step. */
    FILE *replies;
    pid_t pid;
    uint8_t window[EMULATED_WINDOW_BYTES];
    char reply[2 * EMULATED_WINDOW_BYTES + 1];
};

/* It is held before its first instruction. */
bool emulated_start(struct emulated *emulated, const char *program);
void emulated_read_registers(struct emulated *emulated, struct registers *registers);
/* Over the instruction `word`, which it is at. False once it has ended. */
bool emulated_step(struct emulated *emulated, uint64_t address, uint32_t word);
void emulated_free(struct emulated *emulated);
