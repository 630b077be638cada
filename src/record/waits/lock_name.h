/* Names a lock by the variable that holds it. */
#pragma once

#include "base/buffer.h"
#include "record/address_space.h"
#include "record/images.h"

/* The image whose variables hold `*address`, which then becomes a link-time address. Or NULL. */
struct recorded_image *lock_name_image(const struct address_space *space, uint64_t *address);

/* False if no symbol of the file, which may be NULL, holds the address. */
bool lock_name_in_file(Elf *elf, uint64_t address, struct buffer *name);
/* `queue_mutex`, `table+0x80`, or failing a symbol `libz.so.1+0x3a40`. */
void lock_name_in_image(const struct recorded_image *image, uint64_t address, struct buffer *name);
