// Calls all that the core promises to be async-signal-safe. check.sh reads the object.

#include <sigwalk/sigwalk.h>
#include <sigwalk/stack_table.h>

extern "C" std::size_t signal_safe_calls(const ucontext_t& context,
                                         const sigwalk::Registers& registers, void** pcs,
                                         std::size_t size, sigwalk::Options options,
                                         sigwalk::StackTable& table) {
  std::size_t sum = 0;
  const auto visit = [&](const sigwalk::Frame& frame) {
    sum += reinterpret_cast<std::size_t>(frame.instruction());
  };
  sum += sigwalk::unwind(pcs, size, options).depth;
  sum += sigwalk::unwind(context, pcs, size, options).depth;
  sum += sigwalk::unwind(registers, pcs, size, options).depth;
  *pcs = const_cast<char*>(to_string(sigwalk::walk(visit, options).stop));
  sigwalk::walk(context, visit, options);
  sigwalk::walk(registers, visit, options);
  sum += sigwalk::safe_read(&context, pcs, size);
  if (sigwalk::is_readable(pcs, size)) sigwalk::forget(pcs, size);
  if (const auto stack = sigwalk::thread_stack()) sum += stack->low;
  sigwalk::set_probe(sigwalk::current_probe());
  sum += table.intern(pcs, size) + table.size() + table.refused();
  table.for_each([&](std::uint32_t id, sigwalk::StackView stack) { sum += id + stack.depth; });
  return sum;
}
