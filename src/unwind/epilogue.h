/* Makes a row for code that has no unwind data, by following it to its return and noting what it
 * does to the stack on the way. The result is a guess until the stack bears it out. */
#pragma once

#include "unwind/cfi_row.h"
#include "unwind/code.h"

enum epilogue_outcome {
    EPILOGUE_UNKNOWN,
    EPILOGUE_ROW,
    EPILOGUE_STUB,        /* It jumps on through a slot and takes nothing off the stack. */
    EPILOGUE_THREAD_EXIT, /* It goes straight to a system call that it expects no return from. */
};

struct epilogue_request {
    struct code *code;
    uint64_t address;
    bool is_return; /* The address follows a call that is under way. */
    /* On ARM64, a call that has unwind data ends the search as a return does. */
    bool (*row_at_call)(void *context, uint64_t address, struct cfi_row *row);
    void *context;
};

enum epilogue_outcome epilogue_find_row(const struct epilogue_request *request,
                                        struct cfi_row *row);
