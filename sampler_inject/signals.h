/* signals.h - the sampler's signal, and the program's view of it, in which the sampler is absent.
 */
#pragma once

#include <signal.h>

#include "guest/guest.h"

/* Installs the handler. If the program already has a use for the signal, sampling stops. */
void signals_claim(void);

/* False if the handler has been replaced by a way that the sampler does not see. */
bool signals_are_handled(void);

/* Whether the calling thread really blocks them, whatever the program has been told. */
bool signals_are_blocked(void);

/* Puts back the default action, and discards any of the sampler's signals that are pending. */
void signals_release(void);

/* Lets the signal reach the calling thread, on @stack unless the program has set one. */
void signals_prepare_thread(const stack_t *stack);

/* Takes @stack out of use. False if the calling thread is running on it. */
bool signals_leave_stack(const stack_t *stack);

void signals_block_all(sigset_t *before);
void signals_restore(const sigset_t *before);
