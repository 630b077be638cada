#include "code/loops.h"

#include "base/id_array.h"
#include "code/names.h"

/* An interpreter's dispatch can be peeled almost without end. */
enum { MAX_DEPTH = 8 };

/* The nodes are the instructions, and then a hub that every computed jump leads to. The tables of
 * such jumps are not stored, so the hub leads to all code that nothing else reaches. */
struct graph {
    struct routine *routine;
    uint32_t hub;
    uint32_t (*successors)[2];
    VECTOR(uint32_t) unreached;
    uint32_t *loop; /* The innermost so far. */
    bool *is_header;
    /* Of Tarjan's search, which does not recurse here. */
    uint32_t *order, *lowest, *next_edge, visited;
    bool *is_pending;
    VECTOR(uint32_t) pending, path;
};

static bool never_returns(const char *name) {
    return name && (names_match("abort exit Exit assert_fail stack_chk_fail chk_fail fortify_fail "
                                "longjmp siglongjmp pthread_exit err errx Unwind_Resume cxa_throw* "
                                "cxa_rethrow cxa_bad_* clang_call_terminate std::terminate "
                                "std::__throw_* std::__glibcxx_assert_fail asan_report_* "
                                "core::panicking::* core::slice::index::* runtime.panic* "
                                "runtime.gopanic runtime.throw",
                                name));
}

bool loops_goes_on(const struct routine *routine, uint32_t at) {
    enum instruction_flow flow = routine->instructions.items[at].facts.flow;
    if (flow == FLOW_CALL) return !never_returns(routine_target_name(routine, at));
    return flow != FLOW_JUMP && flow != FLOW_RETURN && flow != FLOW_TRAP;
}

/* Go's check of the stack's size starts the function again, which makes no loop. */
static bool restarts(const struct routine *routine, uint32_t at) {
    const char *name = routine_target_name(routine, at);
    return name && names_match("runtime.morestack*", name);
}

static void link_instructions(struct graph *graph) {
    const struct routine *routine = graph->routine;
    bool is_reached = true;
    for (uint32_t at = 0; at < graph->hub; at++) {
        const struct routine_instruction *instruction = &routine->instructions.items[at];
        is_reached |= instruction->is_target;
        bool is_filler = !is_reached && instruction->facts.flow == FLOW_PADDING;
        if (!is_reached && !is_filler) VECTOR_PUSH(&graph->unreached, at);
        is_reached = !is_filler && at + 1 < graph->hub && loops_goes_on(routine, at) &&
                     !restarts(routine, at);
        bool is_computed = instruction->facts.flow == FLOW_JUMP &&
                           instruction->facts.target_kind == TARGET_COMPUTED;
        graph->successors[at][0] = is_computed ? graph->hub : routine_jump_target(routine, at);
        /* An atomic update is one step, however often it is tried. */
        if (instruction->facts.retries) graph->successors[at][0] = ID_NONE;
        graph->successors[at][1] = is_reached ? at + 1 : ID_NONE;
    }
}

static size_t edge_count(const struct graph *graph, uint32_t node) {
    return node == graph->hub ? graph->unreached.count : 2;
}

/* May be ID_NONE. */
static uint32_t edge_end(const struct graph *graph, uint32_t node, size_t edge) {
    return node == graph->hub ? graph->unreached.items[edge] : graph->successors[node][edge];
}

static void visit(struct graph *graph, uint32_t node) {
    graph->order[node] = graph->lowest[node] = graph->visited++;
    graph->next_edge[node] = 0;
    graph->is_pending[node] = true;
    VECTOR_PUSH(&graph->pending, node);
    VECTOR_PUSH(&graph->path, node);
}

/* Takes the component that was entered at `root`. */
static void take_component(struct graph *graph, uint32_t root, uint32_t depth) {
    struct routine *routine = graph->routine;
    bool is_loop =
        VECTOR_LAST(&graph->pending) != root ||
        (root != graph->hub && graph->successors[root][0] == root && !graph->is_header[root]);
    struct routine_loop loop = {graph->loop[root], depth, root, ID_NONE};
    for (uint32_t node = ID_NONE; node != root;) {
        node = graph->pending.items[--graph->pending.count];
        graph->is_pending[node] = false;
        if (is_loop) graph->loop[node] = (uint32_t)routine->loops.count;
        if (node == graph->hub) continue;
        loop.first = MIN(loop.first, node);
        loop.last = MAX(loop.last, node);
        loop.instruction_count++;
    }
    if (!is_loop) return;
    graph->is_header[root] = true;
    if (root == graph->hub) loop.header = loop.first;
    if (loop.parent != ID_NONE) routine->loops.items[loop.parent].has_inner_loop = true;
    VECTOR_PUSH(&routine->loops, loop);
}

static void search(struct graph *graph, uint32_t start, uint32_t depth) {
    uint32_t within = graph->loop[start];
    for (visit(graph, start); graph->path.count;) {
        uint32_t node = VECTOR_LAST(&graph->path);
        if (graph->next_edge[node] < edge_count(graph, node)) {
            uint32_t next = edge_end(graph, node, graph->next_edge[node]++);
            if (next == ID_NONE || graph->loop[next] != within || graph->is_header[next]) continue;
            if (graph->order[next] == ID_NONE) visit(graph, next);
            else if (graph->is_pending[next])
                graph->lowest[node] = MIN(graph->lowest[node], graph->order[next]);
            continue;
        }
        if (--graph->path.count) {
            uint32_t *lowest = &graph->lowest[VECTOR_LAST(&graph->path)];
            *lowest = MIN(*lowest, graph->lowest[node]);
        }
        if (graph->lowest[node] == graph->order[node]) take_component(graph, node, depth);
    }
}

static void find_nested(struct graph *graph) {
    struct routine *routine = graph->routine;
    search(graph, 0, 0);
    size_t outer = 0;
    for (uint32_t depth = 1; depth < MAX_DEPTH && outer < routine->loops.count; depth++) {
        memset(graph->order, 0xff, (graph->hub + (size_t)1) * sizeof *graph->order);
        for (size_t end = routine->loops.count; outer < end; outer++) {
            uint32_t header = routine->loops.items[outer].header;
            search(graph, graph->is_header[header] ? header : graph->hub, depth);
        }
    }
}

void loops_find(struct routine *routine) {
    size_t count = routine->instructions.count + 1;
    struct graph graph = {
        .routine = routine,
        .hub = (uint32_t)routine->instructions.count,
        .successors = memory_allocate(count, sizeof *graph.successors),
        .loop = id_array_new(count),
        .is_header = memory_allocate(count, sizeof(bool)),
        .order = id_array_new(count),
        .lowest = id_array_new(count),
        .next_edge = id_array_new(count),
        .is_pending = memory_allocate(count, sizeof(bool)),
    };
    link_instructions(&graph);
    find_nested(&graph);
    for (uint32_t at = 0; at < graph.hub; at++)
        routine->instructions.items[at].loop = graph.loop[at];
    free(graph.successors);
    free(graph.loop);
    free(graph.is_header);
    free(graph.order);
    free(graph.lowest);
    free(graph.next_edge);
    free(graph.is_pending);
    VECTOR_FREE(&graph.unreached);
    VECTOR_FREE(&graph.pending);
    VECTOR_FREE(&graph.path);
}
