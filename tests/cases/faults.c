/* Takes 30,000 page faults on line 21 and 10,000 on line 22, and none while it computes. */
#include "truth.h"
#include <sys/mman.h>
#include <unistd.h>

enum { PAGE_BYTES = 4096, PAGES = 1000 };
/* One fault for each page. The pause keeps a recorder that wakes late from losing any. */
__attribute__((noinline)) static void touch(int rounds) {
    while (rounds--) {
        volatile char *pages = mmap(NULL, PAGES * PAGE_BYTES, PROT_READ | PROT_WRITE,
                                    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        madvise((void *)pages, PAGES * PAGE_BYTES, MADV_NOHUGEPAGE);
        for (int page = 0; page < PAGES; page++) pages[page * PAGE_BYTES] = 1;
        munmap((void *)pages, PAGES * PAGE_BYTES);
        usleep(20000);
    }
}

int main(void) {
    BURN_MS(100);
    touch(30);
    touch(10);
    return 0;
}
