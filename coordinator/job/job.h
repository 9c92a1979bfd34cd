/* Runs a command's query: reads its inputs and writes its outputs. */
#pragma once

#include "coordinator/cli/command.h"

[[nodiscard]] bool job_run(const sumac_command *command, sumac_error *err);
