/* Visits the regular files under a folder. It follows links that lead out of the folder, but not
 * those that lead back into it, above it or into /proc, and an absolute link counts from the folder
 * if it can, as in a sysroot. So every walk ends, and visits no folder twice. */
#pragma once

#include <stdbool.h>

struct folder_walk;

/* `descriptor` is open for reading, and stays the walk's. */
typedef void folder_visitor(void *context, const char *path, int descriptor);

/* `root` may be a single file. What cannot be read is passed over. */
struct folder_walk *folder_walk_new(const char *root, folder_visitor *visit, void *context);
/* Visits one file at most. False once the walk is over. */
bool folder_walk_step(struct folder_walk *walk);
/* Accepts NULL. */
void folder_walk_free(struct folder_walk *walk);
