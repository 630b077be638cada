#include "cli/doctor_findings.h"

#include "base/buffer.h"
#include "base/cpu.h"
#include "base/memory.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { AMPLE_OPEN_FILES = 4096, YAMA_DESCENDANTS = 1, YAMA_ADMIN_ONLY = 2, YAMA_NOBODY = 3 };

#define SET_PARANOID "sudo sysctl kernel.perf_event_paranoid="
#define SET_YAMA "sudo sysctl kernel.yama.ptrace_scope="

__attribute__((format(printf, 3, 4))) static struct doctor_finding
finding(enum doctor_status status, const char *command, const char *format, ...) {
    struct buffer detail = {0};
    va_list values;
    va_start(values, format);
    buffer_vprintf(&detail, format, values);
    va_end(values);
    return (struct doctor_finding){.status = status,
                                   .detail = buffer_take_string(&detail),
                                   .command = command ? memory_copy_string(command) : NULL};
}

static const char *cause(int code) {
    return code == HOST_KILLED ? "the attempt was killed" : strerror(code);
}

static bool is_refusal(int code) {
    return code == EACCES || code == EPERM;
}

/* A container cannot change the kernel's settings. */
static const char *where_to_set(const struct host_facts *host) {
    return host->container ? " The setting belongs to the container's host." : "";
}

static struct doctor_finding needs_perf(void) {
    return finding(DOCTOR_NO, NULL, "Needs perf events.");
}

static struct doctor_finding judge_perf(const struct doctor_facts *facts) {
    const struct host_facts *host = &facts->host;
    if (!host->perf)
        return finding(DOCTOR_OK, NULL, "Running threads are sampled without being stopped.");
    if (host->perf_filtered && host->container)
        return finding(
            DOCTOR_NO, "docker run --cap-add PERFMON ...",
            "A seccomp filter refuses perf_event_open (%s), as a container's does by default.",
            cause(host->perf));
    if (host->perf_filtered)
        return finding(DOCTOR_NO, NULL,
                       "A seccomp filter refuses perf_event_open (%s). Run dwell outside the "
                       "sandbox or service that set it.",
                       cause(host->perf));
    if (is_refusal(host->perf) && host->paranoid > 2)
        return finding(
            DOCTOR_NO, SET_PARANOID "2",
            "kernel.perf_event_paranoid is %d. At 2, users may sample their own programs.%s",
            host->paranoid, where_to_set(host));
    return finding(DOCTOR_NO, NULL, "perf_event_open fails (%s).%s", cause(host->perf),
                   is_refusal(host->perf) ? " A security module such as SELinux may be refusing it."
                   : host->perf == ENOSYS ? " This kernel was built without it."
                                          : "");
}

static struct doctor_finding judge_kernel_stacks(const struct doctor_facts *facts) {
    const struct host_facts *host = &facts->host;
    if (host->perf) return needs_perf();
    if (host->kernel_samples && host->paranoid > 1)
        return finding(
            DOCTOR_NO, SET_PARANOID "1",
            "kernel.perf_event_paranoid is %d, so time in the kernel shows as [system].%s",
            host->paranoid, where_to_set(host));
    if (host->kernel_samples)
        return finding(DOCTOR_NO, NULL,
                       "Sampling the kernel fails (%s), so its time shows as [system].",
                       cause(host->kernel_samples));
    if (!host->kernel_symbols)
        return finding(DOCTOR_LIMITED,
                       "sudo sysctl kernel.kptr_restrict=0 kernel.perf_event_paranoid=1",
                       "/proc/kallsyms hides its addresses, so kernel frames have no names.%s",
                       where_to_set(host));
    return finding(DOCTOR_OK, NULL, "Time in the kernel has its stacks and names.");
}

/* Why a child of our own could not be inspected, and what is lost by that. */
static struct doctor_finding inspection_refused(const struct host_facts *host, int code,
                                                const char *loss) {
    if (host->yama == YAMA_NOBODY)
        return finding(DOCTOR_NO, NULL,
                       "kernel.yama.ptrace_scope is 3, which holds until the next boot. %s", loss);
    if (host->yama == YAMA_ADMIN_ONLY && !host->may_trace_any)
        return finding(DOCTOR_NO, SET_YAMA "1", "kernel.yama.ptrace_scope is 2. %s%s", loss,
                       where_to_set(host));
    return finding(DOCTOR_NO,
                   host->seccomp && host->container ? "docker run --cap-add SYS_PTRACE ..." : NULL,
                   "Refused (%s)%s. %s", cause(code),
                   host->seccomp ? ", perhaps by the seccomp filter" : "", loss);
}

static struct doctor_finding judge_ptrace(const struct doctor_facts *facts) {
    if (facts->host.ptrace)
        return inspection_refused(&facts->host, facts->host.ptrace,
                                  "--sampler ptrace cannot work.");
    return finding(DOCTOR_OK, NULL, "--sampler ptrace works on programs that dwell starts.");
}

static struct doctor_finding judge_blocked_stacks(const struct doctor_facts *facts) {
    if (facts->host.read_stacks)
        return inspection_refused(&facts->host, facts->host.read_stacks, "Waits get no stack.");
    return finding(DOCTOR_OK, NULL, "A waiting thread's stack is read without waking it.");
}

static struct doctor_finding judge_attaching(const struct doctor_facts *facts) {
    const struct host_facts *host = &facts->host;
    if (host->read_stacks) return finding(DOCTOR_NO, NULL, "Needs blocked stacks.");
    if (host->may_trace_any)
        return finding(DOCTOR_OK, NULL, "record -p may attach to any user's processes.");
    if (host->yama >= YAMA_DESCENDANTS)
        return finding(DOCTOR_NO, SET_YAMA "0",
                       "Yama's ptrace_scope is %d, so record -p needs sudo.%s", host->yama,
                       where_to_set(host));
    return finding(DOCTOR_OK, NULL, "record -p may attach to your own processes; Yama is %s.",
                   host->yama == HOST_SETTING_ABSENT ? "absent" : "at 0");
}

static struct doctor_finding judge_schedstat(const struct doctor_facts *facts) {
    if (!facts->host.schedstat)
        return finding(DOCTOR_OK, NULL, "Waiting for a CPU is told from running and blocking.");
    return finding(
        DOCTOR_NO, NULL,
        "/proc/PID/schedstat gives nothing (%s). dwell needs it to tell whether a thread has "
        "run; use a kernel with CONFIG_SCHED_INFO.",
        cause(facts->host.schedstat));
}

static struct doctor_finding judge_memlock(const struct doctor_facts *facts) {
    const struct host_facts *host = &facts->host;
    if (host->perf) return finding(DOCTOR_OK, NULL, "Only perf events need any.");
    if (host->ring_bytes >= HOST_AMPLE_RING_BYTES)
        return finding(DOCTOR_OK, NULL, "Each CPU can have %d KiB of buffers or more.",
                       HOST_AMPLE_RING_BYTES >> 10);
    struct doctor_finding limited =
        finding(host->ring_bytes ? DOCTOR_LIMITED : DOCTOR_NO, NULL,
                "ulimit -l is %" PRIu64 ", which leaves each CPU buffers of about %" PRIu64
                " KiB. Samples of deep stacks may be lost.",
                host->memlock_bytes >> 10, host->ring_bytes >> 10);
    /* Twice the rings leaves room for their control pages, and for a second recording. */
    uint64_t wanted = host->memlock_bytes + 2 * (uint64_t)HOST_AMPLE_RING_BYTES * host->cpu_count;
    limited.command = memory_format(host->container ? "docker run --ulimit memlock=%" PRIu64 " ..."
                                                    : "sudo prlimit --pid $$ --memlock=%" PRIu64,
                                    wanted);
    return limited;
}

static struct doctor_finding judge_open_files(const struct doctor_facts *facts) {
    const struct host_facts *host = &facts->host;
    if (host->open_files >= AMPLE_OPEN_FILES)
        return finding(DOCTOR_OK, NULL, "The hard limit is %" PRIu64 ".", host->open_files);
    return finding(DOCTOR_LIMITED,
                   host->container ? "docker run --ulimit nofile=65536 ..."
                                   : "sudo prlimit --pid $$ --nofile=:65536",
                   "The hard limit is %" PRIu64
                   ". Attaching with perf events takes descriptors for every thread.",
                   host->open_files);
}

static struct doctor_finding judge_hardware(const struct host_facts *host, int code) {
    if (host->perf) return needs_perf();
    if (!code) return finding(DOCTOR_OK, NULL, "Available.");
    return finding(DOCTOR_NO, NULL, "%s. Sampling time needs none.",
                   code == ENOENT || code == EOPNOTSUPP ? "This CPU or virtual machine offers none"
                                                        : cause(code));
}

static struct doctor_finding judge_counters(const struct doctor_facts *facts) {
    return judge_hardware(&facts->host, facts->host.counters);
}

static struct doctor_finding judge_breakpoints(const struct doctor_facts *facts) {
    if (CPU_NATIVE == CPU_ARM64)
        return finding(DOCTOR_NO, NULL, "dwell uses none on ARM64. Sampling time needs none.");
    return judge_hardware(&facts->host, facts->host.breakpoints);
}

/* An earlier row wins, so a distribution comes before the one that it derives from. */
static const struct distribution {
    const char *id, *install_libc_debug_info, *use_debuginfod, *install_debuginfod;
} distributions[] = {
    {"ubuntu", "sudo apt-get install libc6-dbg",
     "export DEBUGINFOD_URLS=https://debuginfod.ubuntu.com",
     "sudo apt-get install libdebuginfod-dev"},
    {"debian", "sudo apt-get install libc6-dbg",
     "export DEBUGINFOD_URLS=https://debuginfod.debian.net",
     "sudo apt-get install libdebuginfod-dev"},
    {"fedora", "sudo dnf debuginfo-install glibc",
     "export DEBUGINFOD_URLS=https://debuginfod.elfutils.org",
     "sudo dnf install elfutils-debuginfod-client"},
    {"", NULL, "export DEBUGINFOD_URLS=https://debuginfod.elfutils.org", NULL},
};

static const struct distribution *find_distribution(const struct doctor_facts *facts) {
    const struct distribution *distribution = distributions;
    while (!strstr(facts->distribution, distribution->id)) distribution++;
    return distribution;
}

static struct doctor_finding judge_libc(const struct doctor_facts *facts) {
    if (facts->libc_debug_info)
        return finding(DOCTOR_OK, NULL, "The C library's functions have names and lines.");
    return finding(DOCTOR_NO, find_distribution(facts)->install_libc_debug_info,
                   "Not installed, so the C library's inner functions have no names.");
}

static struct doctor_finding judge_debuginfod(const struct doctor_facts *facts) {
    if (!facts->debuginfod_urls)
        return finding(DOCTOR_NO, find_distribution(facts)->use_debuginfod,
                       "DEBUGINFOD_URLS is not set, so debug files are not downloaded.");
    if (!facts->debuginfod_library)
        return finding(DOCTOR_NO, find_distribution(facts)->install_debuginfod,
                       "DEBUGINFOD_URLS is set, but libdebuginfod is not installed.");
    return finding(DOCTOR_OK, NULL, "DEBUGINFOD_URLS is set. Its servers were not tried.");
}

static const struct {
    const char *id, *title;
    struct doctor_finding (*judge)(const struct doctor_facts *facts);
} checks[] = {
    {"perf", "perf events", judge_perf},
    {"kernel_stacks", "kernel stacks", judge_kernel_stacks},
    {"ptrace", "ptrace", judge_ptrace},
    {"blocked_stacks", "blocked stacks", judge_blocked_stacks},
    {"attach", "attaching", judge_attaching},
    {"schedstat", "schedstat", judge_schedstat},
    {"memlock", "locked memory", judge_memlock},
    {"open_files", "open files", judge_open_files},
    {"counters", "CPU counters", judge_counters},
    {"breakpoints", "CPU breakpoints", judge_breakpoints},
    {"libc_debug_info", "libc debug info", judge_libc},
    {"debuginfod", "debuginfod", judge_debuginfod},
};

_Static_assert(ARRAY_LENGTH(checks) == DOCTOR_FINDING_COUNT, "a finding for each check");

struct doctor_findings doctor_judge(const struct doctor_facts *facts) {
    struct doctor_findings findings = {0};
    if (!facts->host.perf && facts->host.ring_bytes) findings.sampler = "perf";
    else if (!facts->host.ptrace) findings.sampler = "ptrace";
    for (size_t i = 0; i < DOCTOR_FINDING_COUNT; i++) {
        findings.items[i] = checks[i].judge(facts);
        findings.items[i].id = checks[i].id;
        findings.items[i].title = checks[i].title;
    }
    return findings;
}

void doctor_findings_free(struct doctor_findings *findings) {
    for (size_t i = 0; i < DOCTOR_FINDING_COUNT; i++) {
        free(findings->items[i].detail);
        free(findings->items[i].command);
    }
}
