/* The desk's half of bootstrap.sh: from a shell on the device to a relay that is waiting to start.
 */
#pragma once

#include "remote/ssh.h"

/* Gives up, with EINTR in the error, once `cancel` is readable. After a failure, ssh is closed. */
MUST_CHECK struct error *bootstrap_run(struct ssh *ssh, int cancel);
