#include "sigwalk/version.h"

// One for each revision of the ABI so far, since programs of all of them may load this library.
const char sigwalk_needs_library_abi_1_0 = 0;

const char* sigwalk_version() { return SIGWALK_VERSION_STRING; }
