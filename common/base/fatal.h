/* Errors that end the process: it prints the cause, runs the exit handler and exits with SUMAC_EDATA. */
#pragma once

/* `handler` must not allocate. */
void fatal_set_exit_handler(void (*handler)(void));
[[noreturn]] void fatal_exit(const char *cause, const char *hint);
[[noreturn]] void fatal_exit_out_of_memory(void);

/*
 * Some libraries abort or dereference a null pointer when they cannot get memory or a file
 * descriptor. Reports those crashes as fatal errors. Every other crash keeps its signal.
 */
void fatal_install_crash_handler(void);
