// An _Unwind_Context that libgcc's own accessors can read.
//
// The accessors serve exceptions too, so replacing them would put this library in the way of every
// throw. But libgcc cannot change the struct's layout: a program may have several copies of libgcc,
// of any age, which hand their contexts to each other.

#ifndef SIGWALK_LIB_BACKTRACE_LIBGCC_CONTEXT_H_
#define SIGWALK_LIB_BACKTRACE_LIBGCC_CONTEXT_H_

#include <unwind.h>

#include <cstddef>

#include "lib/backtrace/function_facts.h"
#include "sigwalk/internal/arch/dwarf.h"
#include "sigwalk/types.h"

namespace sigwalk::internal {

class LibgccContext {
 public:
  // A walk follows only three registers. The others read as 0.
  LibgccContext() noexcept {
    for (const Address*& place : places_) place = &zero_;
    places_[arch::kDwarfFp] = &fp_;
    places_[arch::kDwarfSp] = &cfa_;
    places_[arch::kDwarfReturn] = &pc_;
  }
  LibgccContext(const LibgccContext&) = delete;
  LibgccContext& operator=(const LibgccContext&) = delete;

  _Unwind_Context* at(const Registers& frame, FunctionFacts facts) noexcept {
    constexpr Address kWasInterrupted = Address{1} << 63;
    cfa_ = frame.sp;  // For libgcc, it is that of the frame's callee.
    pc_ = frame.pc;
    fp_ = frame.fp;
    language_data_ = facts.language_data;
    text_base_ = data_base_ = 0;  // No port uses them.
    function_start_ = facts.start;
    flags_ = frame.pc_is_return_address ? 0 : kWasInterrupted;
    return reinterpret_cast<_Unwind_Context*>(this);
  }

 private:
#if defined(__x86_64__)
  static constexpr std::size_t kColumns = 18;
#elif defined(__aarch64__)
  static constexpr std::size_t kColumns = 98;
#else
#error "port kColumns: it is libgcc's DWARF_FRAME_REGISTERS + 1"
#endif

  const Address* places_[kColumns] = {};  // Of each register's value.
  Address cfa_ = 0;
  Address pc_ = 0;
  Address language_data_ = 0;
  Address text_base_ = 0;
  Address data_base_ = 0;
  Address function_start_ = 0;
  Address flags_ = 0;  // None says that libgcc's later fields are there, so ours can follow.

  Address fp_ = 0;
  Address zero_ = 0;
};

}  // namespace sigwalk::internal

#endif  // SIGWALK_LIB_BACKTRACE_LIBGCC_CONTEXT_H_
