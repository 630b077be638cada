#include "remote/ssh.h"

#include "base/cleanup.h"
#include "base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>

enum { PARTING_MS = 1000, PARTING_STEP_MS = 2, EXIT_NOT_FOUND = 127 };

static void become_ssh(const char *script, const char *target, int input, int output) {
    static const int ignored[] = {SIGINT, SIGQUIT, SIGHUP, SIGTSTP};
    for (size_t i = 0; i < ARRAY_LENGTH(ignored); i++) signal(ignored[i], SIG_IGN);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    dup2(input, STDIN_FILENO);
    dup2(output, STDOUT_FILENO);
    /* A terminal would mangle the bytes. The remote command is one that every login shell reads
     * alike, and all else goes by way of its input. */
    execl("/bin/sh", "sh", "-c", script, "dwell", "-T", "-o", "RemoteCommand=none", "--", target,
          "exec sh", NULL);
}

struct error *ssh_start(struct ssh *ssh, const char *command, const char *target) {
    int there[2] = {-1, -1}, back[2] = {-1, -1};
    bool has_pipes = !pipe2(there, O_CLOEXEC) && !pipe2(back, O_CLOEXEC);
    AUTO_CLOSE int its_input = there[0], our_output = there[1];
    AUTO_CLOSE int our_input = back[0], its_output = back[1];
    AUTO_FREE char *script = memory_format("exec %s \"$@\"", command ? command : "ssh");
    signal(SIGCHLD, SIG_DFL);
    pid_t pid = has_pipes ? fork() : -1;
    if (pid < 0) return error_from_errno(errno, "cannot start ssh");
    if (!pid) {
        become_ssh(script, target, its_input, its_output);
        _exit(EXIT_NOT_FOUND);
    }
    *ssh =
        (struct ssh){pid, 0, link_over(take_descriptor(&our_input), take_descriptor(&our_output))};
    return NULL;
}

void ssh_close(struct ssh *ssh, bool is_stuck) {
    /* Its output stays open meanwhile, so that it has no failed write to complain of. */
    if (ssh->link.output >= 0) close(take_descriptor(&ssh->link.output));
    if (ssh->pid && is_stuck) kill(ssh->pid, SIGTERM);
    for (int waited_ms = 0; ssh->pid && waited_ms < PARTING_MS; waited_ms += PARTING_STEP_MS) {
        if (waitpid(ssh->pid, &ssh->wait_status, WNOHANG)) ssh->pid = 0;
        else poll(NULL, 0, PARTING_STEP_MS);
    }
    if (ssh->pid && is_stuck && !kill(ssh->pid, SIGKILL)) {
        waitpid(ssh->pid, &ssh->wait_status, 0);
        ssh->pid = 0;
    }
    link_close(&ssh->link);
}
