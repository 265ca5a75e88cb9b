// A library that calls through each kind of stub. Each linker links it, lazily and not.

#include <unistd.h>

extern "C" {

// A function whose address is taken too gets a stub without a lazy part.
pid_t (*volatile taken)();

void call_through_stubs() {
  taken = getpgrp;
  for (int round = 0; round < 2; ++round) {
    getppid();
    if (getpgrp() == 0) getuid();
  }
  taken = nullptr;
}

}  // extern "C"
