/* Built twice, with -DNAME=in_left and -DNAME=in_right. The two have the same code at the same
 * offsets, so only knowing which was mapped at the time gives the right name. */
__attribute__((noipa)) static void NAME(long laps) {
    for (volatile long left = laps; left; left--) continue;
}

void run(long laps) {
    NAME(laps);
    __asm__ volatile("");
}
