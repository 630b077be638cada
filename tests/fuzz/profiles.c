#include "base/cleanup.h"
#include "fuzz/target.h"
#include "store/code.h"
#include "support/invented.h"
#include "support/sketch.h"

static const char waits[] = "image /usr/lib/libc.so.6 symbols\n"
                            "source app.c int%20main()%20{%0a%09parse();%0a%09wait();%0a}%0a\n"
                            "note A%20note.\n"
                            "9x1 user main@app.c:2:1 parse@app.c:9:8+hash@util.h:3:2\n"
                            "3x1 system,placed main@app.c:2:1 [system]\n"
                            "mark 12 warm\n"
                            "20 lock,exact main@app.c:3:1 libc.so.6!pthread_mutex_lock\n"
                            "4x1 user main@app.c:2:1 libc.so.6!malloc\n"
                            "2 runnable,derived [incomplete] 0x1234\n"
                            "2 unknown,derived [lost]\n"
                            "loss 38 2\n"
                            "thread 101 worker\n"
                            "40 poll,open start@app.c:20:19 libc.so.6!poll\n"
                            "pause 40\n"
                            "resume 50\n"
                            "process 200 child\n"
                            "5 sleep main@app.c:3:1\n"
                            "run ./app ptrace\n"
                            "6x1 user,inferred main@app.c:2:1 parse@app.c:9:8 parse@app.c:10:8\n";

static const char heap[] = "8x1 user main@app.c:2:1 grow@app.c:9:8\n"
                           "event alloc-bytes 1 4096 main@app.c:2:1 grow@app.c:9:8\n"
                           "event alloc-bytes 2 512 main@app.c:3:1\n"
                           "event freed-bytes 5 512 main@app.c:3:1\n"
                           "event leaked-bytes 7 4096 main@app.c:2:1 grow@app.c:9:8\n"
                           "event live-bytes 0 0 main@app.c:3:1\n"
                           "event peak-bytes 0 0 main@app.c:3:1\n"
                           "event io-bytes 3 9 main@app.c:3:1\n"
                           "event io-calls 3 9 main@app.c:3:1\n";

/* The function `sum`, a loop that adds floats one by one, divides, and calls a small function. */
static void write_code(struct store_writer *writer) {
    static const uint8_t bytes[] = {
        0x31, 0xc0,                   /* 1000: xor eax, eax */
        0xf3, 0x0f, 0x58, 0x04, 0x87, /* 1002: addss xmm0, [rdi + 4 * rax] */
        0x48, 0xf7, 0xf1,             /* 1007: div rcx */
        0xe8, 0xf1, 0x0f, 0x00, 0x00, /* 100a: call 2000 */
        0xff, 0xd3,                   /* 100f: call rbx */
        0x48, 0xff, 0xc0,             /* 1011: inc rax */
        0x48, 0x39, 0xf0,             /* 1014: cmp rax, rsi */
        0x75, 0xe9,                   /* 1017: jne 1002 */
        0xc3,
    };
    struct store_code code = {"x86_64", 0x1000, bytes, sizeof bytes, "sum", "GNU C17 12.2.0 -O2"};
    VECTOR_PUSH(&code.places, {ID_NONE, "sum", "/src/app.c", 2});
    VECTOR_PUSH(&code.places, {0, "scale", "/src/app.c", 1});
    VECTOR_PUSH(&code.rows, {0, 0});
    VECTOR_PUSH(&code.rows, {7, 1});
    VECTOR_PUSH(&code.targets, {0x2000, "strlen@plt"});
    store_write_code(writer, 0, &code);
    store_code_free(&code);
}

static void write_hot_loop(int descriptor) {
    static const uint64_t addresses[] = {0x1002, 0x1007, 0x100a, 0x100e, 0x1010};
    struct store_writer *writer;
    FUZZ_REQUIRE(!store_writer_open(descriptor, &writer));
    store_write_run(writer, &(struct store_run){NULL, 0, "/", "host", "x86_64", "perf", 1000});
    store_write_process(writer, &(struct store_process){0, ID_NONE, 100});
    store_write_thread(writer, &(struct store_thread){0, 100});
    store_write_image(writer, &(struct store_image){STORE_IMAGE_ELF, "/build/app", "b01d"});
    store_write_naming(writer, 0, STORE_NAMING_LINES);
    store_write_source(writer, "/src/app.c", "scale\nsum\n", 10);
    uint64_t now_ns = 0;
    for (uint32_t i = 0; i < sizeof addresses / sizeof *addresses; i++) {
        store_write_location(
            writer, &(struct store_location){STORE_LOCATION_CODE, 0, addresses[i], 0x1000});
        store_write_frames(
            writer, i, &(struct store_frame){"sum", "sum", "/src/app.c", 2, "/src/app.c", 2}, 1);
        store_write_stack(writer, &(struct store_stack){i > 3 ? 3 : ID_NONE, i});
        for (int left = 30; left; left--, now_ns += 1000000)
            store_write_samples(writer, 0, &(struct store_sample){now_ns, 1000000, i}, 1);
    }
    write_code(writer);
    store_write_calls(writer,
                      &(struct store_call_record){STORE_CALL_COUNTING, .counting = {0, 9, 9}});
    store_write_calls(writer, &(struct store_call_record){
                                  STORE_CALL_REMARK, .remark = {0, "f", "f", "/build/app", "why"}});
    store_write_dump(writer, 0, now_ns);
    store_write_run_end(writer, &(struct store_run_end){0, now_ns});
    FUZZ_REQUIRE(!store_writer_close(writer));
}

struct fuzz_file fuzz_profile_new(size_t which) {
    struct fuzz_file file = fuzz_file_new("", 0);
    if (which == 0) {
        CLEANUP(invented_free) struct invented invented = invented_write(5, 40, file.descriptor);
        FUZZ_REQUIRE(invented.visits && invented.calls.count && invented.readings.count);
    } else if (which == 1) {
        write_hot_loop(file.descriptor);
    } else {
        sketch_write(which == 2 ? waits : heap, file.descriptor);
    }
    lseek(file.descriptor, 0, SEEK_SET);
    return file;
}
