/* The resources that the coordinator may use for a job's data. */
#pragma once

#include <stddef.h>

typedef struct {
    size_t memory_bytes; /* excludes the fixed process overhead and ZeroMQ's queues; at least 8 MiB */
    size_t thread_count;
    const char *temp_dir;
} sumac_resources;
