/* compare_rows FILE: sets every row of a file's .eh_frame, as the unwinder reads it, beside
 * libdw's. Prints counts as JSON. */
#include "image/image.h"
#include "unwind/cfi_row.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <fcntl.h>
#include <stdio.h>

static bool same_cfa(const struct cfi_rule *ours, Dwarf_Frame *frame) {
    Dwarf_Op *steps;
    size_t count;
    if (dwarf_frame_cfa(frame, &steps, &count) || !count) return false;
    if (ours->kind == CFI_IS_EXPRESSION) return steps[0].atom == ours->expression[0];
    return count == 1 && steps[0].atom == DW_OP_bregx && steps[0].number == ours->number &&
           (int64_t)steps[0].number2 == ours->offset;
}

static bool same_rule(const struct cfi_rule *ours, Dwarf_Frame *frame, int number,
                      const struct cpu *cpu) {
    Dwarf_Op room[3], *steps;
    size_t count;
    if (dwarf_frame_register(frame, number, room, &steps, &count)) return false;
    switch (ours->kind) {
    case CFI_AT_OFFSET:
    case CFI_IS_OFFSET:
        return count && steps[0].atom == DW_OP_call_frame_cfa &&
               (steps[count - 1].atom == DW_OP_stack_value) == (ours->kind == CFI_IS_OFFSET) &&
               (ours->offset ? count > 1 && (int64_t)steps[1].number == ours->offset : count < 3);
    case CFI_IN_REGISTER: return count == 1 && steps[0].number == ours->number;
    case CFI_AT_EXPRESSION:
    case CFI_IS_EXPRESSION: return count > 1 && steps[1].atom == ours->expression[0];
    /* libdw fills in the ABI's rule for the stack pointer. */
    default: return !count || number == cpu->stack_pointer;
    }
}

int main(int count, char **words) {
    struct image *image = count == 2 ? image_open(open(words[1], O_RDONLY)) : NULL;
    struct section frames, header, text;
    if (!image || !section_read(image->elf, ".eh_frame", &frames) ||
        !section_read(image->elf, ".text", &text))
        return 1;
    section_read(image->elf, ".eh_frame_hdr", &header);
    struct cfi_table searched = {image->cpu,
                                 {frames.bytes, frames.size, frames.address},
                                 false,
                                 {header.bytes, header.size, header.address}};
    struct cfi_table indexed = {image->cpu, searched.frames};
    Dwarf_CFI *reference = dwarf_getcfi_elf(image->elf);
    long rows = 0, different = 0;
    for (uint64_t address = text.address, end; address < text.address + text.size; address = end) {
        Dwarf_Frame *frame = NULL;
        struct cfi_entry entry, again;
        struct cfi_row row;
        bool theirs = !dwarf_cfi_addrframe(reference, address, &frame), is_signal = false;
        end = address + 1;
        int column = theirs ? dwarf_frame_info(frame, NULL, &end, &is_signal) : 0;
        if (end <= address) end = address + 1;
        /* The first and the last address of each row. */
        bool same = true;
        for (int last = 0; last < 2; last++) {
            uint64_t at = last ? end - 1 : address;
            bool ours = cfi_table_find(&searched, at, &entry) && cfi_row_at(&entry, at, &row);
            same &= ours == theirs && ours == cfi_table_find(&indexed, at, &again);
            if (!ours || !same) continue;
            same = again.start == entry.start && row.return_column == column &&
                   row.signal_frame == is_signal && same_cfa(&row.cfa, frame);
            for (int number = 0; number < image->cpu->register_count; number++)
                same &= same_rule(&row.registers[number], frame, number, image->cpu);
        }
        if (!same) fprintf(stderr, "differs at %#lx\n", address);
        rows += theirs;
        different += !same;
        free(frame);
    }
    printf("{\"rows\": %ld, \"different\": %ld}\n", rows, different);
    dwarf_cfi_end(reference);
    cfi_table_free(&searched);
    cfi_table_free(&indexed);
    image_close(image);
    return 0;
}
