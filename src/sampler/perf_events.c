#include "sampler/perf_events.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/memory.h"
#include "sampler/perf_registers.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/hw_breakpoint.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    KIB = 1024,
    /* The kernel copies only as far as the stack goes, so a large request costs room in the ring
     * and next to no time. */
    LARGEST_COPY_BYTES = 65528,
    SMALLEST_COPY_BYTES = 4 * KIB,
    SAMPLE_HEAD_BYTES = 2 * KIB,
    SMALLEST_SAMPLE_RING_BYTES = 32 * KIB,
    ALL_SAMPLE_RINGS_BYTES = 64 * KIB * KIB,
    FEWEST_SAMPLES_IN_RING = 8,
    READ_FORMAT_LOST = 1 << 4, /* PERF_FORMAT_LOST, which older headers lack. */
};

static int open_event(struct perf_event_attr *attributes, pid_t tid, int cpu, int leader) {
    return (int)syscall(SYS_perf_event_open, attributes, tid, cpu, leader, PERF_FLAG_FD_CLOEXEC);
}

static struct perf_event_attr common_attributes(uint32_t type, uint64_t config) {
    return (struct perf_event_attr){.type = type,
                                    .size = sizeof(struct perf_event_attr),
                                    .config = config,
                                    .sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME,
                                    .sample_id_all = true,
                                    .exclude_kernel = true,
                                    .exclude_hv = true,
                                    .exclude_callchain_kernel = true,
                                    .exclude_callchain_user = true,
                                    .use_clockid = true,
                                    .clockid = CLOCK_MONOTONIC};
}

static void ask_for_stacks(const struct perf_events *events, struct perf_event_attr *attributes) {
    attributes->sample_type |= PERF_SAMPLE_ID | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
    if (events->kernel_frames) attributes->sample_type |= PERF_SAMPLE_CALLCHAIN;
    attributes->sample_regs_user = perf_registers_mask(CPU_NATIVE);
    attributes->sample_stack_user = events->stack_copy_bytes;
}

static struct perf_event_attr dummy_attributes(void) {
    return common_attributes(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
}

/* Returns 0 if this process may open such an event on itself, or else an errno. */
static int probe(struct perf_event_attr attributes) {
    attributes.disabled = true;
    int descriptor = open_event(&attributes, 0, -1, -1);
    if (descriptor < 0) return errno;
    close(descriptor);
    return 0;
}

static struct error *probe_host(struct perf_events *events, bool wants_kernel_frames) {
    struct perf_event_attr attributes = dummy_attributes();
    attributes.context_switch = true;
    int code = probe(attributes);
    if (code) return error_from_errno(code, "this host refuses perf_event_open");
    attributes.mmap2 = attributes.build_id = true;
    events->build_ids = !probe(attributes);
    attributes = dummy_attributes();
    attributes.read_format = READ_FORMAT_LOST;
    events->counts_losses = !probe(attributes);
    attributes = dummy_attributes();
    attributes.exclude_kernel = false;
    events->samples_kernel = !probe(attributes);
    events->kernel_frames = events->samples_kernel && wants_kernel_frames;
    return NULL;
}

static struct perf_event_attr counter_attributes(const struct perf_events *events,
                                                 const struct counter *counter) {
    struct perf_event_attr attributes = common_attributes(counter->type, counter->config);
    attributes.sample_period = counter->period;
    attributes.exclude_user = !counter->in_user;
    attributes.exclude_kernel = !counter->in_kernel || !events->samples_kernel;
    return attributes;
}

static struct error *probe_counter(const struct perf_events *events,
                                   const struct counter *counter) {
    int code = probe(counter_attributes(events, counter));
    if (code == ENOENT || code == EOPNOTSUPP || code == ENODEV)
        return error_new(
            "this host has no counter for %s, as is usual in a virtual machine; software "
            "events such as page-faults and cpu-clock work everywhere",
            counter->name);
    if (code) return error_from_errno(code, "cannot sample %s", counter->name);
    if (counter->insists_on_kernel && !events->samples_kernel)
        return error_new("sampling %s in the kernel needs root, or a lower perf_event_paranoid",
                         counter->name);
    return NULL;
}

/* The first timer is the quickest, so that a short-lived thread has a chance of a sample. */
static void draw_periods(struct perf_events *events, uint32_t frequency_hz, struct random *random) {
    static const uint64_t usual_shares[PERF_TIMER_COUNT] = {4600000, 3200000, 2200000};
    uint64_t shares[PERF_TIMER_COUNT], total = 0;
    for (int i = 0; i < PERF_TIMER_COUNT; i++)
        total += shares[i] =
            random_between(random, usual_shares[i] * 88 / 100, usual_shares[i] * 112 / 100);
    /* The gaps between ticks, and so their weights, repeat at the sum of the rates. That must not
     * be a round number either. */
    total = random_between(random, total * 97 / 100, total * 103 / 100);
    for (int i = 0; i < PERF_TIMER_COUNT; i++)
        events->periods_ns[i] = SECOND_NS * total / shares[i] / frequency_hz;
}

/* What a page fault costs differs tenfold between machines, so it is timed. */
static uint64_t time_page_fault(void) {
    enum { ROUNDS = 4, PAGES = 16 };
    size_t page_bytes = (size_t)getpagesize(), size = page_bytes * ROUNDS * PAGES;
    volatile uint8_t *memory =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) return 0;
    uint64_t least_ns = UINT64_MAX;
    for (size_t round = 0; round < ROUNDS; round++) {
        uint64_t before_ns = clock_now_ns();
        for (size_t page = 0; page < PAGES; page++) memory[(round * PAGES + page) * page_bytes] = 1;
        uint64_t spent_ns = clock_now_ns() - before_ns;
        least_ns = MIN(least_ns, spent_ns);
    }
    munmap((void *)memory, size);
    return least_ns / PAGES;
}

/* A fault's sample has the user stack, so it can stand in for the ticks that fall in faults. */
static void plan_fault_samples(struct perf_events *events, uint32_t frequency_hz,
                               struct random *random) {
    events->fault_cost_ns = time_page_fault();
    if (!events->fault_cost_ns) return;
    uint64_t count = SECOND_NS / frequency_hz / events->fault_cost_ns;
    events->faults_per_sample = random_between(random, count * 3 / 4, count * 5 / 4) | 1;
}

/* The kernel wakes the recorder each time that this much has been written. */
static size_t wake_bytes(enum perf_ring_kind kind, size_t size, size_t record_bytes,
                         uint32_t frequency_hz) {
    enum { AMPLE_SLACK_MS = 6 };
    /* A mapped file has to be opened at once, before the program can delete it. */
    if (kind == PERF_RING_TASKS || kind == PERF_RING_BELL) return 1;
    bool half_is_ample = kind != PERF_RING_SWITCHES &&
                         size / 2 / record_bytes * 1000 / frequency_hz >= AMPLE_SLACK_MS;
    return size / (half_is_ample ? 2 : 4);
}

/* The rings belong to events on the recorder itself, which outlives every thread that it watches.
 */
static int map_ring(struct perf_events *events, struct perf_cpu *cpu, enum perf_ring_kind kind,
                    size_t size, size_t record_bytes) {
    size = MAX(size, (size_t)getpagesize());
    struct perf_event_attr attributes = dummy_attributes();
    attributes.disabled = attributes.watermark = true;
    attributes.wakeup_watermark =
        (uint32_t)wake_bytes(kind, size, record_bytes, events->frequency_hz);
    int descriptor = open_event(&attributes, 0, cpu->number, -1);
    if (descriptor < 0) return errno;
    int code = ring_map(&cpu->rings[kind], descriptor, size);
    if (code) return code;
    cpu->rings[kind].record_bytes = record_bytes;
    cpu->rings[kind].trailer_bytes = (kind >= PERF_RING_SAMPLES ? 3 : 2) * sizeof(uint64_t);
    if (kind == PERF_RING_BELL) ioctl(descriptor, PERF_EVENT_IOC_PAUSE_OUTPUT, 1);
    struct epoll_event interest = {.events = EPOLLIN};
    return epoll_ctl(events->epoll, EPOLL_CTL_ADD, descriptor, &interest) ? errno : 0;
}

static void unmap_rings(struct perf_events *events) {
    VECTOR_FOR_EACH (cpu, &events->cpus)
        for (size_t kind = 0; kind < ARRAY_LENGTH(cpu->rings); kind++)
            ring_close(&cpu->rings[kind]);
    events->cpus.count = 0;
}

/* Large rings for samples are worth narrower ones beside them, if only so they may be locked. */
static size_t side_ring_bytes(const struct perf_events *events, size_t sample_ring_bytes) {
    enum { WIDE_BYTES = 512 * KIB };
    struct rlimit limit;
    bool is_tight = geteuid() && !getrlimit(RLIMIT_MEMLOCK, &limit) &&
                    sample_ring_bytes * (events->counter_count ? 2 : 1) >=
                        limit.rlim_cur / (size_t)sysconf(_SC_NPROCESSORS_ONLN);
    return MIN(sample_ring_bytes / 2, is_tight ? WIDE_BYTES / 2 : WIDE_BYTES);
}

static int map_rings(struct perf_events *events, long cpu_count, size_t sample_ring_bytes) {
    enum { TASK_RECORD_BYTES = 512, SWITCH_RECORD_BYTES = 64 };
    size_t copy_bytes = sample_ring_bytes / FEWEST_SAMPLES_IN_RING;
    size_t side_bytes = side_ring_bytes(events, sample_ring_bytes);
    events->stack_copy_bytes =
        (uint32_t)MIN(MAX(copy_bytes, SMALLEST_COPY_BYTES), LARGEST_COPY_BYTES);
    for (int number = 0; number < cpu_count; number++) {
        VECTOR_PUSH(&events->cpus, {.number = number});
        struct perf_cpu *cpu = &VECTOR_LAST(&events->cpus);
        int code = map_ring(events, cpu, PERF_RING_SAMPLES, sample_ring_bytes,
                            events->stack_copy_bytes + SAMPLE_HEAD_BYTES);
        if (code == ENODEV) {
            events->cpus.count--; /* It is offline. */
            continue;
        }
        if (!code)
            code = map_ring(events, cpu, PERF_RING_SWITCHES, side_bytes, SWITCH_RECORD_BYTES);
        if (!code) code = map_ring(events, cpu, PERF_RING_TASKS, side_bytes / 2, TASK_RECORD_BYTES);
        if (!code && events->counter_count)
            code = map_ring(events, cpu, PERF_RING_COUNTS, sample_ring_bytes,
                            events->stack_copy_bytes + SAMPLE_HEAD_BYTES);
        if (!code) code = map_ring(events, cpu, PERF_RING_BELL, (size_t)getpagesize(), 0);
        if (code) return code;
    }
    return 0;
}

struct error *perf_events_open(struct perf_events *events, const struct sampler_options *options,
                               struct random *random) {
    *events = (struct perf_events){.epoll = epoll_create1(EPOLL_CLOEXEC),
                                   .counters = options->counters,
                                   .counter_count = options->counter_count,
                                   .frequency_hz = options->frequency_hz,
                                   .paused = options->paused};
    if (events->epoll < 0) return error_from_errno(errno, "cannot create an epoll descriptor");
    TRY(probe_host(events, options->kernel_frames));
    for (size_t i = 0; i < events->counter_count; i++)
        TRY(probe_counter(events, &events->counters[i]));
    draw_periods(events, options->frequency_hz, random);
    if (!events->samples_kernel) plan_fault_samples(events, options->frequency_hz, random);
    long cpu_count = sysconf(_SC_NPROCESSORS_CONF);
    /* Room for 64 ms of samples, if the limit on locked memory allows it. */
    size_t size = 512 * KIB,
           wanted = (size_t)options->frequency_hz * 64 / 1000 * LARGEST_COPY_BYTES;
    while (size < wanted && 2 * size * (size_t)cpu_count <= ALL_SAMPLE_RINGS_BYTES) size *= 2;
    int code;
    while ((code = map_rings(events, cpu_count, size)) && (code == EPERM || code == ENOMEM) &&
           size > SMALLEST_SAMPLE_RING_BYTES) {
        unmap_rings(events);
        size /= 2;
    }
    if (!code) return NULL;
    return error_advise(error_from_errno(code, "cannot map perf's buffers"), "raise `ulimit -%c`",
                        code == EMFILE ? 'n' : 'l');
}

static int watch_on(struct perf_events *events, struct perf_event_attr attributes, pid_t tid,
                    bool from_exec, const struct perf_cpu *cpu, enum perf_ring_kind kind) {
    bool starts_paused = kind != PERF_RING_TASKS && events->paused;
    attributes.read_format = events->counts_losses ? READ_FORMAT_LOST : 0;
    attributes.inherit = !events->per_cpu;
    attributes.disabled = from_exec || starts_paused;
    attributes.enable_on_exec = from_exec && !starts_paused;
    int descriptor =
        (int)syscall(SYS_perf_event_open, &attributes, tid, cpu->number, -1,
                     PERF_FLAG_FD_CLOEXEC | (events->on_cgroup ? PERF_FLAG_PID_CGROUP : 0));
    if (descriptor < 0) return errno;
    VECTOR_PUSH(&events->descriptors, {descriptor, kind});
    return ioctl(descriptor, PERF_EVENT_IOC_SET_OUTPUT, cpu->rings[kind].descriptor) ? errno : 0;
}

static struct perf_event_attr source_attributes(const struct perf_events *events, uint32_t source) {
    if (source >= PERF_SOURCE_FIRST_COUNTER)
        return counter_attributes(events, &events->counters[source - PERF_SOURCE_FIRST_COUNTER]);
    bool is_timer = source < PERF_TIMER_COUNT;
    uint64_t clock = events->per_cpu ? PERF_COUNT_SW_CPU_CLOCK : PERF_COUNT_SW_TASK_CLOCK;
    struct perf_event_attr attributes =
        common_attributes(PERF_TYPE_SOFTWARE, is_timer ? clock : PERF_COUNT_SW_PAGE_FAULTS);
    attributes.exclude_kernel = !events->samples_kernel;
    attributes.exclude_idle = events->per_cpu;
    attributes.sample_period = is_timer ? events->periods_ns[source] : events->faults_per_sample;
    return attributes;
}

static int sample_on(struct perf_events *events, uint32_t source, pid_t tid, bool from_exec,
                     const struct perf_cpu *cpu) {
    struct perf_event_attr attributes = source_attributes(events, source);
    if (!attributes.sample_period) return 0;
    ask_for_stacks(events, &attributes);
    attributes.exclude_callchain_kernel = !events->kernel_frames;
    enum perf_ring_kind kind =
        source < PERF_SOURCE_FIRST_COUNTER ? PERF_RING_SAMPLES : PERF_RING_COUNTS;
    int code = watch_on(events, attributes, tid, from_exec, cpu, kind);
    uint64_t id;
    if (code || ioctl(VECTOR_LAST(&events->descriptors).descriptor, PERF_EVENT_IOC_ID, &id))
        return code ? code : errno;
    id_map_put(&events->source_by_id, id, source);
    return 0;
}

int perf_events_watch(struct perf_events *events, pid_t tid, bool from_exec) {
    struct perf_event_attr switches = dummy_attributes(), tasks = dummy_attributes();
    switches.context_switch = true;
    struct perf_event_attr bell = switches;
    bell.sample_id_all = false; /* The kernel would read the clock for it even while it is off. */
    tasks.task = tasks.comm = tasks.comm_exec = tasks.mmap = tasks.mmap2 = true;
    tasks.build_id = events->build_ids;
    int code = 0;
    VECTOR_FOR_EACH (cpu, &events->cpus) {
        for (uint32_t source = 0;
             source < PERF_SOURCE_FIRST_COUNTER + events->counter_count && !code; source++)
            code = sample_on(events, source, tid, from_exec, cpu);
        if (!code) code = watch_on(events, switches, tid, from_exec, cpu, PERF_RING_SWITCHES);
        if (!code && !events->per_cpu)
            code = watch_on(events, bell, tid, from_exec, cpu, PERF_RING_BELL);
    }
    /* These come last: a new thread that they announce has inherited all the others. */
    VECTOR_FOR_EACH (cpu, &events->cpus)
        if (!code) code = watch_on(events, tasks, tid, from_exec, cpu, PERF_RING_TASKS);
    return code;
}

struct error *perf_events_watch_scope(struct perf_events *events, const char *cgroup) {
    AUTO_CLOSE int folder = cgroup ? open(cgroup, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    if (cgroup && folder < 0) return error_from_errno(errno, "cannot open %s", cgroup);
    events->per_cpu = true;
    events->on_cgroup = cgroup;
    int code = events->samples_kernel ? perf_events_watch(events, folder, false) : EACCES;
    const char *what = cgroup ? cgroup : "the whole system";
    if (code == EACCES || code == EPERM)
        return error_new("recording %s needs root; run dwell with sudo", what);
    if (code == ENOENT && cgroup)
        return error_new("%s lacks the perf_event controller, which is either mounted as version 1 "
                         "or waits for /sys/fs/cgroup/cgroup.subtree_control to enable any other; "
                         "use -p or -a",
                         cgroup);
    return code ? error_from_errno(code, "cannot open perf events on %s", what) : NULL;
}

/* Each request reaches the copies that new threads have inherited too. */
static void set_enabled(const struct perf_descriptor *event, bool is_enabled) {
    ioctl(event->descriptor, is_enabled ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

void perf_events_set_paused(struct perf_events *events, bool paused) {
    events->paused = paused;
    events->bell_is_down = paused;
    /* Records of tasks and mappings go on through a pause. */
    VECTOR_FOR_EACH (each, &events->descriptors)
        if (each->kind != PERF_RING_TASKS) set_enabled(each, !paused);
}

static void set_bell_down(struct perf_events *events, bool is_down) {
    if (events->bell_is_down == is_down || events->paused) return;
    events->bell_is_down = is_down;
    VECTOR_FOR_EACH (each, &events->descriptors)
        if (each->kind == PERF_RING_BELL) set_enabled(each, !is_down);
}

void perf_events_take_bell_down(struct perf_events *events) {
    set_bell_down(events, true);
}

/* Pausing a ring is a flag. Disabling an event interrupts every thread that has a copy. */
void perf_events_set_bell(struct perf_events *events, bool on) {
    if (events->bell_is_on == on) return;
    if (on) set_bell_down(events, false);
    events->bell_is_on = on;
    perf_events_hear_bell(events);
    VECTOR_FOR_EACH (cpu, &events->cpus)
        ioctl(cpu->rings[PERF_RING_BELL].descriptor, PERF_EVENT_IOC_PAUSE_OUTPUT, !on);
}

bool perf_events_hear_bell(struct perf_events *events) {
    bool has_rung = false;
    VECTOR_FOR_EACH (cpu, &events->cpus) {
        struct ring *ring = &cpu->rings[PERF_RING_BELL];
        ring_refresh(ring);
        has_rung |= ring->position != ring->head;
        ring->position = ring->head;
        ring_release(ring);
    }
    return has_rung;
}

uint64_t perf_events_dropped(const struct perf_events *events, enum perf_ring_kind kind) {
    uint64_t lost = 0, count_and_lost[2];
    VECTOR_FOR_EACH (each, &events->descriptors)
        if (each->kind == kind &&
            read(each->descriptor, count_and_lost, sizeof count_and_lost) == sizeof count_and_lost)
            lost += count_and_lost[1];
    return lost;
}

static struct perf_event_attr breakpoint_attributes(const struct perf_events *events,
                                                    uint64_t address, bool is_leader) {
    struct perf_event_attr attributes = common_attributes(PERF_TYPE_BREAKPOINT, 0);
    attributes.bp_type = HW_BREAKPOINT_X;
    attributes.bp_addr = address;
    attributes.bp_len = sizeof(long);
    attributes.sample_period = 1;
    attributes.sample_type |= PERF_SAMPLE_ID;
    attributes.disabled = is_leader;
    if (is_leader) ask_for_stacks(events, &attributes);
    return attributes;
}

int perf_events_open_breakpoint(struct perf_events *events, pid_t tid, uint32_t cpu,
                                uint64_t address, int leader, uint64_t *id) {
    const struct perf_cpu *on = &events->cpus.items[cpu];
    struct perf_event_attr attributes = breakpoint_attributes(events, address, leader < 0);
    AUTO_CLOSE int descriptor = open_event(&attributes, tid, on->number, leader);
    if (descriptor < 0 || ioctl(descriptor, PERF_EVENT_IOC_ID, id) ||
        ioctl(descriptor, PERF_EVENT_IOC_SET_OUTPUT, on->rings[PERF_RING_SAMPLES].descriptor))
        return -1;
    return take_descriptor(&descriptor);
}

void perf_events_close(struct perf_events *events) {
    VECTOR_FOR_EACH (each, &events->descriptors) close(each->descriptor);
    unmap_rings(events);
    if (events->epoll >= 0) close(events->epoll);
    id_map_free(&events->source_by_id);
    VECTOR_FREE(&events->descriptors);
    VECTOR_FREE(&events->cpus);
}
