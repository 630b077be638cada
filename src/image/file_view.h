/* Opens files whose paths come from a profiled program, as that program sees them. */
#pragma once

#include <stdbool.h>

/* The root of this process's own view. Any other view is a descriptor for its root directory. */
enum { FILE_VIEW_OWN = -1 };

/* Whether it lies in /proc, /sys or the like. Reading those can wait for ever, or take what another
 * reader needs. */
bool file_view_is_kernels(int descriptor);

/* Opens a regular file for reading, or returns -1. A device, a FIFO or a file of the kernel's is
 * never opened, and symbolic links are resolved inside `root`. */
int file_view_open(int root, const char *path);
/* The same, but refuses a symbolic link at the end of the path, as files in /tmp call for. */
int file_view_open_unlinked(int root, const char *path);
