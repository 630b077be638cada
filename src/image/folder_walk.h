/* Visits the regular files under a folder. It follows links that lead out of the folder, but not
 * those that lead back into it, above it or into /proc, and an absolute link counts from the folder
 * if it can, as in a sysroot. So every walk ends, and visits no folder twice. */
#pragma once

/* `descriptor` is open for reading, and stays the walk's. */
typedef void folder_visitor(void *context, const char *path, int descriptor);

/* `root` may be a single file. What cannot be read is passed over. */
void folder_walk(const char *root, folder_visitor *visit, void *context);
