#include "support/emulated.h"

#include "base/memory.h"
#include "decode/arm64.h"

#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

enum { CONNECT_TRIES = 6000, TRY_PAUSE_US = 10000 };

/* Returns the length of the reply. */
static size_t ask(struct emulated *emulated, const char *request) {
    unsigned sum = 0;
    for (const char *at = request; *at; at++) sum += (uint8_t)*at;
    dprintf(fileno(emulated->replies), "$%s#%02x", request, sum % 256);
    size_t size = 0;
    int letter;
    while ((letter = getc(emulated->replies)) != EOF && letter != '$') continue;
    while ((letter = getc(emulated->replies)) != EOF && letter != '#')
        if (size < sizeof emulated->reply - 1) emulated->reply[size++] = (char)letter;
    emulated->reply[size] = 0;
    send(fileno(emulated->replies), "+", 1, MSG_NOSIGNAL);
    return size;
}

static void unpack(const char *digits, void *bytes, size_t size) {
    for (size_t i = 0; i < size; i++)
        ((uint8_t *)bytes)[i] =
            (uint8_t)strtoul((char[]){digits[2 * i], digits[2 * i + 1], 0}, NULL, 16);
}

static bool move(struct stack_view *view, uint64_t address, size_t size) {
    struct emulated *emulated = CONTAINER_OF(view, struct emulated, view);
    char request[64];
    view->start = address & -(uint64_t)EMULATED_WINDOW_BYTES;
    snprintf(request, sizeof request, "m%" PRIx64 ",%x", view->start, EMULATED_WINDOW_BYTES);
    view->size = ask(emulated, request) == sizeof emulated->reply - 1 ? EMULATED_WINDOW_BYTES : 0;
    unpack(emulated->reply, emulated->window, view->size);
    return stack_view_holds(view, address, size);
}

bool emulated_start(struct emulated *emulated, const char *program) {
    struct sockaddr_un place = {AF_UNIX};
    snprintf(place.sun_path, sizeof place.sun_path, "%s.socket", program);
    *emulated = (struct emulated){{.bytes = emulated->window, .move = move}, .pid = fork()};
    if (!emulated->pid) {
        execlp("qemu-aarch64", "qemu-aarch64", "-cpu", "max,pauth-impdef=on,sve=off", "-g",
               place.sun_path, program, NULL);
        _exit(127);
    }
    int line = socket(AF_UNIX, SOCK_STREAM, 0), tries = 0;
    while (connect(line, (struct sockaddr *)&place, sizeof place) && ++tries < CONNECT_TRIES)
        usleep(TRY_PAUSE_US);
    unlink(place.sun_path);
    emulated->replies = fdopen(line, "r");
    return tries < CONNECT_TRIES;
}

void emulated_read_registers(struct emulated *emulated, struct registers *registers) {
    ask(emulated, "g");
    unpack(emulated->reply, registers->values, (ARM64_PC + 1) * sizeof *registers->values);
    registers->known = CPU_BIT(ARM64_PC + 1) - 1;
}

/* Sets ('Z') or clears ('z') a breakpoint at each way out of an exclusive sequence. */
static void fence_sequence(struct emulated *emulated, uint64_t address, char action) {
    enum { MAX_INSTRUCTIONS = 16 };
    char request[64];
    struct instruction instruction;
    uint64_t word = 0;
    for (int i = 0; i < MAX_INSTRUCTIONS && stack_view_read(&emulated->view, address, 4, &word);
         i++) {
        bool stores = (word & 0x3fc00000) == 0x08000000;
        arm64_instruction_decode((uint32_t)word, address, &instruction);
        address += instruction.size;
        snprintf(request, sizeof request, "%c0,%" PRIx64 ",4", action,
                 stores ? address : instruction.target);
        if (stores || instruction.flow == FLOW_BRANCH) ask(emulated, request);
        if (stores) return;
    }
}

/* A step makes an exclusive store fail, so such a sequence is run as one. */
bool emulated_step(struct emulated *emulated, uint64_t address, uint32_t word) {
    bool is_exclusive = (word & 0x3fe00000) == 0x08400000;
    if (is_exclusive) fence_sequence(emulated, address, 'Z');
    bool runs = ask(emulated, is_exclusive ? "c" : "s") && !strncmp(emulated->reply, "T05", 3);
    if (is_exclusive && runs) fence_sequence(emulated, address, 'z');
    emulated->view.size = 0;
    return runs;
}

void emulated_free(struct emulated *emulated) {
    if (emulated->replies) fclose(emulated->replies);
    if (emulated->pid <= 0) return;
    kill(emulated->pid, SIGKILL);
    waitpid(emulated->pid, NULL, 0);
}
