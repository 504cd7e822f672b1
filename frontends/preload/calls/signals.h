// The program's own signals. Its handlers are called through the library, which puts simulated ids in what they get.
#pragma once

#include "frontends/preload/link.h"

namespace rnicsim::preload {

using Handler = void (*)(int, siginfo_t*, void*);

/// Gives the trapped signals to `on_trap`.
void take_over_signals(Handler on_trap);
/// A trapped signal that the library has no use for.
void pass_to_program(int signal, siginfo_t* info, ucontext_t* context);
/// Lets pending signals act that have no handler. Returns 0, or the error with which a handler ends the wait.
int take_signals(const Wait& wait);
/// Runs `body` with the program's own mask in force, and so with its handlers.
void let_signals_in(Mask mask, long (*body)(const void*), const void* argument, long& result);
/// Patches what has been read, if the descriptor is a signalfd.
void disguise_read_signals(int descriptor, std::span<char> bytes);

/// Goes back to the context that lies at the stack pointer.
extern "C" [[noreturn]] void rnicsim_return_from_signal();

}  // namespace rnicsim::preload
