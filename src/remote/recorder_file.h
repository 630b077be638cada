/* The static recorders that dwell has for devices, one for each CPU. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#include <stdbool.h>

struct recorder_file {
    char *path;
    struct buffer bytes; /* With a newline added, if the last is none. */
    char checksum[32];   /* A word that tells this file from a damaged or a different one. */
};

/* `cpu` is what `uname -m` says on the device. */
MUST_CHECK struct error *recorder_file_find(const char *cpu, struct recorder_file *file);
MUST_CHECK struct error *recorder_file_read(const char *path, struct recorder_file *file);
void recorder_file_free(struct recorder_file *file);
