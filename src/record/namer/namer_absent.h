/* Finds the file of an image that ran elsewhere or earlier. It runs in the naming helper. */
#pragma once

#include "image/symbol_folders.h"
#include "record/namer/namer.h"
#include "record/namer/namer_catalog.h"

/* Whether opening an image, absent or not, would have to wait for the walk of the folders. If so,
 * its id is the tag of a search there. */
bool namer_absent_start_search(struct namer_catalog *catalog, uint32_t id,
                               struct symbol_folders *folders);

/* Looks in the folders, at the image's own path, among the system's debug files, and at `download`,
 * which may be NULL. It maps what it finds as the image's file. */
struct namer_finding namer_absent_find(struct namer_image *image, struct symbol_folders *folders,
                                       const char *download);

/* What to add to an address of the image to get the link-time one. It is 0 unless the profile has
 * file offsets. False if no segment of the file holds the address. */
bool namer_absent_shift(const struct namer_image *image, uint64_t address, uint64_t *shift);
/* Takes `shift` off the addresses of code that is encoded as in store/code.h. */
void namer_absent_shift_code(struct buffer *encoded, uint64_t shift);
