/* The device's side of `record --host`. It runs the recording as a job, and stands between that and
 * the desk, which is on its standard input and output.
 *
 * If the desk goes, the command is hung up on, as at a terminal, and the recorder is ended. A
 * process that was attached to runs on. */
#pragma once

#include "remote/relay_job.h"

/* Returns once the desk has heard how the job ended, or has gone. */
MUST_CHECK struct error *relay_run(relay_job_function *run);
