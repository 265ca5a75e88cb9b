// The lines of a crash report. docs/unwind-tables.md gives the format.

#ifndef SIGWALK_INTERNAL_TABLES_TRACE_TEXT_H_
#define SIGWALK_INTERNAL_TABLES_TRACE_TEXT_H_

#include <cstddef>

#include "sigwalk/internal/address.h"
#include "sigwalk/internal/config.h"
#include "sigwalk/internal/modules/locate.h"
#include "sigwalk/internal/modules/module_path.h"
#include "sigwalk/internal/os/text_writer.h"
#include "sigwalk/internal/tables/table_set.h"
#include "sigwalk/types.h"

#pragma GCC visibility push(hidden)
namespace sigwalk::internal {
inline namespace SIGWALK_INTERNAL_REVISION {

// A path stays one field of one line, whatever is in it.
template <class Writer>
void write_path(Writer& out, const char* path) noexcept {
  bool needs_quotes = *path == '\0' || *path == '\'';
  for (const char* c = path; *c != '\0'; ++c) needs_quotes = needs_quotes || *c == ' ';
  if (needs_quotes) out.character('"');
  for (; *path != '\0'; ++path) {
    const auto byte = static_cast<unsigned char>(*path);
    if (byte < ' ' || byte == 0x7f || byte == '"' || byte == '\\') {
      out.text(byte < 0x10 ? "\\x0" : "\\x");
      out.number(byte, 16);
    } else {
      out.character(*path);
    }
  }
  if (needs_quotes) out.character('"');
}

// A build id in hexadecimal, cut at a length that no linker reaches.
struct BuildIdText {
  [[gnu::noinline]] explicit BuildIdText(Range id) noexcept {  // NOLINT(*.UninitializedObject)
    SIGWALK_INTERNAL_UNFILLED unsigned char bytes[sizeof text / 2];
    std::size_t size = lesser(id.high - id.low, sizeof bytes);
    if (!copy_exactly(id.low, bytes, size)) size = 0;
    for (std::size_t i = 0; i < 2 * size; ++i) {
      text[i] = "0123456789abcdef"[i % 2 == 0 ? bytes[i / 2] >> 4 : bytes[i / 2] & 0xf];
    }
    text[2 * size] = '\0';
  }

  bool operator==(const char* other) const noexcept {
    std::size_t i = 0;
    while (text[i] != '\0' && text[i] == other[i]) ++i;
    return text[i] == other[i];
  }

  char text[129];
};

// What a line says of a module.
struct ModuleText {
  const char* path = "??";
  Address load_bias = 0;
  const char* build_id = "";
};

[[gnu::noinline]] inline bool write_line(int descriptor, std::size_t index, const Frame& frame,
                                         const ModuleText& module) noexcept {
  os::TextWriter out(descriptor);
  write_path(out, module.path);
  out.text(" 0x");
  out.number(address_of(frame.instruction()) - module.load_bias, 16);
  out.text(" #");
  out.number(index, 10);
  out.text(" pc=0x");
  out.number(address_of(frame.pc), 16);
  if (*module.build_id != '\0') {
    out.text(" build-id=");
    out.text(module.build_id);
  }
  out.character('\n');
  return out.flush();
}

// Tables have the path as it was resolved at their refresh, perhaps in another directory. It is
// used if they have this very module.
[[gnu::noinline]] inline bool write_frame_in(const Module& module, Address name, int descriptor,
                                             TableSet& tables, std::size_t index,
                                             const Frame& frame) noexcept {
  const BuildIdText id(module.build_id);
  const Pin pin(tables);
  const ModuleTable* const listed = pin.module_at(module.code.low);
  const bool is_listed = listed != nullptr && listed->extent.low == module.extent.low &&
                         listed->extent.high == module.extent.high && id == listed->build_id;
  SIGWALK_INTERNAL_UNFILLED ModulePath path;
  return write_line(descriptor, index, frame,
                    {is_listed ? listed->path : path.of(module, name), module.load_bias, id.text});
}

// Not inlined: its buffers must not be on the stack while the walk takes a step.
[[gnu::noinline]] inline bool write_frame(int descriptor, TableSet& tables, std::size_t index,
                                          const Frame& frame) noexcept {
  const Address instruction = address_of(frame.instruction());
  Unset<Module> module;
  const Address entry = locate_library(instruction, module.value);
  if ((entry != 0 && module.value.extent.contains(instruction)) ||
      describe_unlisted(instruction, module.value)) {
    return write_frame_in(module.value, name_in(entry), descriptor, tables, index, frame);
  }
  return write_line(descriptor, index, frame, {});
}

// The visitor that writes a report.
class TraceText {
 public:
  TraceText(int descriptor, TableSet& tables, std::size_t max_frames) noexcept
      : tables_(tables), max_frames_(max_frames), descriptor_(descriptor) {}

  bool operator()(const Frame& frame) noexcept {
    if (written_ == max_frames_) return false;
    ok_ = write_frame(descriptor_, tables_, written_++, frame);
    return ok_;
  }

  [[nodiscard, gnu::noinline]] bool finish(Stop stop) const noexcept {
    os::TextWriter out(descriptor_);
    out.text("stop=");
    // This visitor ends a walk only at the limit, or when nothing more can be written.
    out.text(to_string(stop == Stop::visitor ? Stop::buffer_full : stop));
    out.character('\n');
    return ok_ && out.flush();
  }

 private:
  TableSet& tables_;
  std::size_t max_frames_;
  std::size_t written_ = 0;
  int descriptor_;
  bool ok_ = true;
};

}  // namespace SIGWALK_INTERNAL_REVISION
}  // namespace sigwalk::internal
#pragma GCC visibility pop

#endif  // SIGWALK_INTERNAL_TABLES_TRACE_TEXT_H_
