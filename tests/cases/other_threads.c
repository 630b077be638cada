/* Linked into a case. At its exit, it prints the nanoseconds that its remaining threads have run or
 * waited for a CPU, by the kernel's count. That time is not idle, and no line of the case times it. */
#include <glob.h>
#include <stdio.h>

__attribute__((destructor)) static void print_other_threads(void) {
    glob_t found;
    long long total_ns = 0, running_ns, waiting_ns;
    if (glob("/proc/self/task/*/schedstat", 0, NULL, &found)) found.gl_pathc = 0;
    for (size_t i = 0; i < found.gl_pathc; i++) {
        FILE *file = fopen(found.gl_pathv[i], "r");
        if (file && fscanf(file, "%lld %lld", &running_ns, &waiting_ns) == 2)
            total_ns += running_ns + waiting_ns;
        if (file) fclose(file);
    }
    fprintf(stderr, "other_threads_ns %lld\n", total_ns);
}
