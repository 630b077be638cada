/* The commands. Each is defined in its own NAME_command.c, and listed in main.c. */
#pragma once

#include "cli/command.h"

extern const struct command report_command, source_command, info_command, export_command;
extern const struct command record_command, ctl_command, top_command, stacks_command,
    doctor_command;
extern const struct command merge_command, diff_command, symbolize_command;
extern const struct command view_command, advise_command;
