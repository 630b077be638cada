#include "remote/streams.h"

#include "base/cleanup.h"
#include "base/memory.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

/* A terminal is opened afresh, so that it can be kept from blocking without changing the shell's.
 */
static int copy_descriptor(int descriptor, int access) {
    AUTO_FREE char *path = memory_format("/proc/self/fd/%d", descriptor);
    int copy = isatty(descriptor) ? open(path, access | O_NONBLOCK | O_NOCTTY | O_CLOEXEC) : -1;
    return copy >= 0 ? copy : fcntl(descriptor, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
}

static bool is_same_file(int first, int second) {
    struct stat one, other;
    return !fstat(first, &one) && !fstat(second, &other) && one.st_dev == other.st_dev &&
           one.st_ino == other.st_ino;
}

static bool is_closed_or_null(int descriptor) {
    AUTO_CLOSE int nothing = open("/dev/null", O_PATH | O_CLOEXEC);
    return fcntl(descriptor, F_GETFL) & O_PATH || is_same_file(descriptor, nothing);
}

static enum protocol_channel add_output(struct streams *streams, int descriptor,
                                        enum protocol_channel id) {
    if (is_closed_or_null(descriptor)) return CHANNEL_NOTHING;
    if (isatty(descriptor) && streams->terminal < 0) {
        streams->terminal = fcntl(descriptor, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
        id = CHANNEL_TERMINAL;
    }
    channels_add(&streams->channels, id, copy_descriptor(descriptor, O_WRONLY), false);
    return id;
}

/* With the output in a pipe, a pager may want the keys too, so the modes are then left alone. */
static enum protocol_channel add_input(struct streams *streams, bool has_terminal_output) {
    if (is_closed_or_null(STDIN_FILENO)) return CHANNEL_NOTHING;
    channels_add(&streams->channels, CHANNEL_INPUT, copy_descriptor(STDIN_FILENO, O_RDONLY), true);
    streams->reads_terminal = !tcgetattr(STDIN_FILENO, &streams->modes);
    streams->passes_keys = has_terminal_output && is_same_file(STDIN_FILENO, STDOUT_FILENO);
    return streams->passes_keys ? CHANNEL_TERMINAL : CHANNEL_INPUT;
}

void streams_open(struct streams *streams, bool has_input, bool output_to_errors,
                  struct protocol_start *start) {
    *streams = (struct streams){channels_none(), -1};
    enum protocol_channel *joined = start->streams;
    /* Two that lead to one file share a channel, which keeps what is written to them in order. */
    bool is_shared = output_to_errors || is_same_file(STDOUT_FILENO, STDERR_FILENO);
    if (!is_shared) joined[STDOUT_FILENO] = add_output(streams, STDOUT_FILENO, CHANNEL_OUTPUT);
    joined[STDERR_FILENO] = add_output(streams, STDERR_FILENO, CHANNEL_ERRORS);
    if (is_shared) joined[STDOUT_FILENO] = joined[STDERR_FILENO];
    joined[STDIN_FILENO] =
        has_input ? add_input(streams, joined[STDOUT_FILENO] == CHANNEL_TERMINAL) : CHANNEL_NOTHING;
    struct winsize size = {0};
    ioctl(streams->terminal, TIOCGWINSZ, &size);
    start->rows = size.ws_row;
    start->columns = size.ws_col;
    start->erase_key = streams->modes.c_cc[VERASE];
    start->terminal_type = getenv("TERM");
}

static bool is_in_foreground(int terminal) {
    pid_t foreground = tcgetpgrp(terminal);
    return foreground < 0 || foreground == getpgrp();
}

void streams_follow_foreground(struct streams *streams) {
    struct channel *input = &streams->channels.items[CHANNEL_INPUT];
    if (!streams->reads_terminal || input->descriptor < 0) return;
    input->is_held = !is_in_foreground(input->descriptor);
    if (input->is_held || !streams->passes_keys || streams->has_changed_modes ||
        tcgetattr(streams->terminal, &streams->modes))
        return;
    struct termios modes = streams->modes;
    modes.c_lflag &= ~(tcflag_t)(ICANON | ECHO | ECHONL | IEXTEN);
    modes.c_iflag &= ~(tcflag_t)(ICRNL | INLCR | IGNCR);
    modes.c_oflag &= ~(tcflag_t)OPOST;
    modes.c_cc[VMIN] = 1;
    modes.c_cc[VTIME] = 0;
    streams->has_changed_modes = !tcsetattr(streams->terminal, TCSANOW, &modes);
}

void streams_send_size(const struct streams *streams, struct link *link) {
    struct winsize size;
    if (!ioctl(streams->terminal, TIOCGWINSZ, &size))
        link_put_numbers(link, PROTOCOL_RESIZE, size.ws_row, size.ws_col);
}

void streams_release(struct streams *streams) {
    if (streams->has_changed_modes && is_in_foreground(streams->terminal))
        tcsetattr(streams->terminal, TCSANOW, &streams->modes);
    streams->has_changed_modes = false;
}

void streams_close(struct streams *streams) {
    streams_release(streams);
    channels_close(&streams->channels);
    if (streams->terminal >= 0) close(take_descriptor(&streams->terminal));
}
