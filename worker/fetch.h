/* A source that fetches an input from the coordinator, for inputs that the worker cannot open. */
#pragma once

#include "worker/session.h"

/* Borrows `session`. Read-ahead stops at offset `readahead_end`. */
sumac_source *fetch_open_source(sumac_session *session, const sumac_input_part *part, uint64_t readahead_end);
