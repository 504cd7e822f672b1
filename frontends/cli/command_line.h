#pragma once

// The installed package defines this, since a user's own executable does not lie beside the library.
#ifndef RNICSIM_PRELOAD_LIBRARY
#define RNICSIM_PRELOAD_LIBRARY nullptr
#endif

namespace rnicsim {

/// Is the `rnicsim` command, with the blocks that have been registered. Call it from `sc_main`, and return its
/// status.
int command_line(int argc, char* argv[], const char* preload_library = RNICSIM_PRELOAD_LIBRARY);

}  // namespace rnicsim
