/* Writes what decode/facts.h makes of the ARM64 words on standard input, a line of JSON for each.
 * The first is at address 0. */
#include "base/cleanup.h"
#include "base/file.h"
#include "decode/facts.h"

#include <inttypes.h>

int main(void) {
    const struct instruction_set *set = &instruction_set_arm64;
    CLEANUP(buffer_free) struct buffer code = {0}, text = {0};
    if (file_read_descriptor(STDIN_FILENO, SIZE_MAX / 2, &code)) return EXIT_FAILURE;
    for (size_t at = 0; at + set->least_size <= code.size; at += set->least_size) {
        struct facts facts;
        text.size = 0;
        if (!set->describe(code.data + at, code.size - at, at, &facts) ||
            !set->write(code.data + at, code.size - at, at, &text)) {
            puts("null");
            continue;
        }
        printf("{\"text\": \"%s\", \"flow\": %d, \"operation\": %d, \"is_vector\": %d, "
               "\"loads\": %d, \"stores\": %d, \"sets_flags\": %d, ",
               buffer_string(&text), facts.flow, facts.operation, facts.is_vector, facts.loads,
               facts.stores, facts.sets_flags);
        printf("\"reads\": %" PRIu64 ", \"writes\": %" PRIu64 ", \"address_reads\": %" PRIu64
               ", \"advanced\": %" PRIu64 ", \"target\": %" PRIu64 ", \"displacement\": %" PRId64
               ", \"step\": %" PRId64 "}\n",
               facts.reads, facts.writes, facts.address_reads, facts.advanced,
               facts.target | facts.fixed_address, facts.displacement, facts.step);
    }
    return EXIT_SUCCESS;
}
