/* unwind_cost COMMAND...: copies stacks from the command as it runs, ends it, and then unwinds the
 * copies over and over. Prints the CPU nanoseconds for each frame once the unwinder has seen every
 * address, the same for its first sight of them, and the frames in a mean stack. */
#include "base/clock.h"
#include "base/memory.h"
#include "record/address_space.h"
#include "record/images.h"
#include "sampler/proc.h"
#include "sampler/stop.h"

#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

enum { STACK_COUNT = 200, STACK_BYTES = 1 << 16, MAX_FRAMES = 10000, PASSES = 500 };
enum { START_MICROSECONDS = 100000, GAP_MICROSECONDS = 3000 };

struct copy {
    struct event_stack stack;
    struct stack_view view;
};

struct collection {
    struct event_sink sink;
    struct images images;
    struct address_space space;
    VECTOR(struct copy) copies;
    struct unwind_frames frames;
};

static void map(struct event_sink *sink, const struct event *event) {
    struct collection *collection = CONTAINER_OF(sink, struct collection, sink);
    struct unwind_mapping mapping;
    if (event->kind == EVENT_MAP && strcmp(event->map.path, "[vsyscall]") != 0 &&
        images_map_file(&collection->images, event, cpu_get(CPU_NATIVE), &mapping))
        address_space_map(&collection->space, mapping);
}

/* False once the command has ended. */
static bool copy_stack(struct collection *collection, pid_t pid) {
    struct stop stop;
    if (stop_request(&stop, pid, pid, false) || stop_check(&stop, SECOND_NS) != STOP_HELD)
        return false;
    struct copy copy = {0};
    uint8_t *bytes = memory_allocate(STACK_BYTES, 1);
    stop_registers(&stop, &copy.stack);
    uint64_t start = copy.stack.registers.values[copy.stack.cpu->stack_pointer];
    ssize_t size = proc_read_memory(pid, start, bytes, STACK_BYTES);
    copy.view = (struct stack_view){start, bytes, (size_t)MAX(size, 0)};
    VECTOR_PUSH(&collection->copies, copy);
    proc_send_maps(pid, pid, 0, &collection->sink);
    stop_release(&stop);
    return true;
}

/* Returns the frames of the stacks that are whole. The others are timed, and count for nothing. */
static size_t unwind_all(struct collection *collection) {
    size_t count = 0;
    VECTOR_FOR_EACH (copy, &collection->copies) {
        struct unwind_request request = {copy->stack.cpu,
                                         collection->space.items,
                                         collection->space.count,
                                         &copy->stack.registers,
                                         &copy->view,
                                         MAX_FRAMES};
        if (unwind_stack(&request, &collection->frames) == UNWIND_ROOT)
            count += collection->frames.count;
    }
    return count;
}

static double time_frame_ns(struct collection *collection, int passes) {
    uint64_t began_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    size_t count = 0;
    for (int i = 0; i < passes; i++) count += unwind_all(collection);
    return (double)(clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - began_ns) / (double)count;
}

int main(int count, char **words) {
    static struct collection collection = {.sink.handle = map};
    pid_t pid = count > 1 ? fork() : -1;
    if (pid < 0) return 2;
    if (!pid) {
        execvp(words[1], words + 1);
        _exit(127);
    }
    usleep(START_MICROSECONDS);
    while (collection.copies.count < STACK_COUNT && copy_stack(&collection, pid))
        usleep(GAP_MICROSECONDS);
    kill(pid, SIGKILL);
    waitpid(pid, NULL, 0);
    if (!collection.copies.count) {
        fprintf(stderr, "cannot stop %s to copy its stack\n", words[1]);
        return 1;
    }
    double first_ns = time_frame_ns(&collection, 1), warm_ns = time_frame_ns(&collection, PASSES);
    printf("%f %f %f\n", warm_ns, first_ns,
           (double)unwind_all(&collection) / (double)collection.copies.count);
    return 0;
}
