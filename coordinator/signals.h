/* Converts signals into the interrupt flag (see interrupt.h) and into pollable file descriptors. */
#pragma once

#include "common/base/error.h"

[[nodiscard]] bool signals_install_handlers(sumac_error *err);

/*
 * Returns a descriptor that is readable from an interrupt, SIGCHLD or signals_send_wakeup until the next
 * signals_clear_wakeup.
 */
int signals_get_wakeup_fd(void);
/* Thread-safe. */
void signals_send_wakeup(void);
void signals_clear_wakeup(void);

/*
 * Returns a descriptor that is readable permanently after an interrupt, and between signals_begin_cancel and
 * signals_end_cancel.
 */
int signals_get_cancel_fd(void);
void signals_begin_cancel(void);
void signals_end_cancel(void);
