// Borrows a signal from the program.
//
// Only a signal that is ignored by default is harmless wherever it turns up: after an exec, or
// after the program has reset its handlers. The agent starts with SIGURG. Once the program handles
// that or names it in a mask, the agent moves to SIGWINCH. It shares that one with a handler, as Go
// has for every signal, and stands aside if the program names it in a mask too.
//
// Programs that block all signals do not mean ours, so it is left open. They block the witness too,
// which nobody names. So the program believes ours blocked exactly while the witness is, and
// that stays true through handlers, siglongjmp, new threads and exec with no bookkeeping.

#ifndef SIGWALK_TOOLS_AGENT_SIGNALS_H_
#define SIGWALK_TOOLS_AGENT_SIGNALS_H_

#include <cstdint>

#include "tools/mailbox.h"

namespace sigwalk::tool {

// As the kernel has it: bit 0 is signal 1.
using Mask = std::uint64_t;
inline constexpr Mask kAllSignals = ~Mask{0};

// Sets the calling thread's mask exactly, libc's own signals included. Returns the mask before.
Mask exchange_mask(Mask mask);

// The calling thread's `mask`, corrected for a change of the agent's signal since the last call.
Mask up_to_date(Mask mask);

// Samples are blocked while a handler runs on an alternate stack. Call this before they are let in
// there. If the stack may not hold the handler and a sample, the agent stands aside.
void lower_shield();

// Sets agent.signal, unless the program has inherited a use for both.
bool take_a_signal();

// In a Visit, once agent.signal has changed from `signal`. Stops all that sends it.
void silence(int signal, Reason reason);

// For a program that uses both signals itself. The handler stays, since other threads may have a
// signal open that the program believes blocked, and only they can correct that.
void stop_sharing_signals();

// Removes the handler too. Only the first call makes a system call.
void give_signals_back();

}  // namespace sigwalk::tool

#endif  // SIGWALK_TOOLS_AGENT_SIGNALS_H_
