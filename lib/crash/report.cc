#include "lib/crash/report.h"

#include <sys/prctl.h>

#include <algorithm>
#include <climits>
#include <iterator>

#include "lib/crash/folded_trace.h"
#include "lib/crash/output.h"
#include "lib/crash/signal_text.h"
#include "lib/crash/stack_groups.h"
#include "lib/os/file.h"
#include "sigwalk/internal/tables/trace_text.h"
#include "sigwalk/symbols.h"

namespace sigwalk::internal {
namespace {

using Sight = OtherThreads::Sight;
using Sleepers = OtherThreads::Sleepers;

// Guarded by the turn.
ZeroFilled<StackGroups> stack_groups;
const StackGroup* group_of_thread[OtherThreads::kCapacity];

// Running out of descriptors is a common way to crash, and names and threads need one. So this
// thread, which is about to die, takes a copy of the table, where closing one affects nobody.
void free_a_descriptor(int needed) {
  constexpr long kCloseRange = 436;  // From Linux 5.9 on.
  constexpr Address kUnshare = 2;
  const Address victim = needed == 0 ? 1 : 0;
  if (File("/").is_out_of_descriptors()) arch::system_call(kCloseRange, victim, victim, kUnshare);
}

class Report {
 public:
  Report(const Shelter& shelter, const ReportSettings& settings)
      : shelter_(shelter), settings_(settings), out_(settings.descriptor, shelter) {}

  // The first line goes out before any file is opened, which a sandbox might kill for. The threads
  // are asked before the slow work, or one of them might end the process with another status. So
  // might a sleeper that we woke, if it were let go for the sake of another handler.
  void of_crash(const Delivery& delivery) {
    describe_signal(delivery, out_.text("*** "));
    end_title();
    if (!out_.ok()) return;
    const bool dies = shelter_.fate() == Shelter::Fate::dies;
    if (dies) free_a_descriptor(settings_.descriptor);
    ask_others(dies ? Sleepers::wake : Sleepers::leave);
    write_own_thread(" crashed", trace_of(delivery.context, delivery.caller));
    collect_others();
    write_rest();
  }

  // The threads go on before anything is written, since one of them may be the reader.
  bool of_threads(const Registers& caller) {
    ask_others(Sleepers::wake);
    collect_others();
    others_.release();
    out_.text("*** All threads");
    end_title();
    write_own_thread("", trace_of(nullptr, caller));
    write_rest();
    return out_.ok();
  }

 private:
  // It lasts until the next call.
  StackGroup trace_of(const ucontext_t* context, const Registers& registers) {
    trace_ = {};
    const auto add = [&](const Frame& frame) { trace_.add(address_of(frame.instruction())); };
    const char* stop = "broken_off";
    shelter_.survive([&] { stop = to_string(settings_.walk(context, registers, add).stop); });
    trace_.finish();
    return {trace_.begin(), trace_.end(), stop, Sight::paused};
  }

  void ask_others(Sleepers sleepers) {
    are_others_listed_ =
        settings_.has_other_threads &&
        others_.ask(shelter_.signal(), sleepers, [&] { shelter_.note_progress(); });
  }

  void collect_others() {
    stack_groups->clear();
    if (!are_others_listed_) return;
    others_.wait_for_answers([&] { shelter_.note_progress(); });
    for (std::size_t i = 0; i < others_.size(); ++i) {
      shelter_.note_progress();
      StackGroup group{};
      const Sight sight =
          others_.look_at(i, [&](const ucontext_t* context, const Registers& start) {
            group = trace_of(context, start);
          });
      if (sight == Sight::none) group = {};
      group.sight = sight;
      group_of_thread[i] = sight != Sight::gone ? stack_groups->add(group) : nullptr;
    }
  }

  void end_title() {
    out_.text(", in process ").number(static_cast<Address>(os::process_id())).end_line();
  }

  void write_thread(long tid, const char* name) {
    out_.text("thread ")
        .number(static_cast<Address>(tid))
        .text(" \"")
        .escaped(name, '"')
        .text("\"");
  }

  void write_own_thread(const char* remark, const StackGroup& stack) {
    ThreadName name = {};
    arch::system_call(SYS_prctl, PR_GET_NAME, address_of(name));
    write_thread(os::thread_id(), name);
    out_.text(remark).end_line();
    write_stack(stack);
  }

  void write_rest() {
    for (const StackGroup& group : *stack_groups.get()) {
      write_members(group);
      write_stack(group);
    }
    if (settings_.has_other_threads && !are_others_listed_)
      out_.text("other threads: unknown, since /proc cannot be opened").end_line();
    if (are_others_listed_ && others_.unlisted() != 0)
      out_.text("other threads: ").number(others_.unlisted()).text(" left out").end_line();
    write_modules();
    out_.text("*** End").end_line();
  }

  void write_members(const StackGroup& group) {
    constexpr std::size_t kPerLine = 8;
    std::size_t count = 0;
    for (std::size_t i = 0; i < others_.size(); ++i) {
      if (group_of_thread[i] != &group) continue;
      if (count % kPerLine != 0) out_.text(", ");
      write_thread(others_.tid(i), others_.name(i));
      if (++count % kPerLine == 0) out_.end_line();
    }
    if (count % kPerLine != 0) out_.end_line();
  }

  void write_stack(const StackGroup& stack) {
    if (stack.sight == Sight::none) return out_.text("  did not stop: no trace").end_line();
    if (stack.sight == Sight::asleep) out_.text("  did not stop: traced asleep").end_line();
    std::uint64_t index = 0;
    for (const TraceLine* line = stack.begin; line != stack.end && out_.ok(); ++line) {
      if (line->kind == TraceLine::Kind::frame) {
        write_frame_line(index, pointer_to(line->value));
      } else if (line->kind == TraceLine::Kind::repeated) {
        out_.text("  ... ").number(line->value).text(" more frames repeat #");
        if (line->period > 1) out_.number(index - line->period).text(" to #");
        out_.number(index - 1).end_line();
      } else {
        out_.text("  ... ").number(line->value).text(" frames left out").end_line();
      }
      index += line->frames();
    }
    out_.text("  stop=").text(stack.stop).end_line();
  }

  void write_frame_line(std::uint64_t index, const void* instruction) {
    char name[1024] = "";
    // A file on a server that has gone blocks its reader, and would at every frame.
    if (has_names_)
      has_names_ = shelter_.survive([&] { symbolize(instruction, name, sizeof name); });
    const std::optional<ModuleInfo> module = module_at(instruction, path_, sizeof path_);
    out_.text("  #").number(index).text(" ").escaped(*name != '\0' ? name : "??", '@').text(" @ ");
    write_path(out_, module ? path_ : "??");
    out_.text(" 0x").number(address_of(instruction) - (module ? module->load_bias : 0), 16);
    out_.end_line();
    if (module) remember(module->load_bias, instruction);
  }

  void remember(Address load_bias, const void* address) {
    const auto is_same = [&](const SeenModule& seen) { return seen.load_bias == load_bias; };
    if (module_count_ < std::size(modules_) &&
        std::none_of(modules_, modules_ + module_count_, is_same)) {
      modules_[module_count_++] = {load_bias, address};
    }
  }

  void write_modules() {
    for (std::size_t i = 0; i < module_count_; ++i) {
      const std::optional<ModuleInfo> module = module_at(modules_[i].address, path_, sizeof path_);
      if (!module) continue;
      write_path(out_.text("module "), path_);
      out_.text(" load-bias=0x").number(module->load_bias, 16);
      if (module->build_id[0] != '\0') out_.text(" build-id=").text(module->build_id);
      out_.end_line();
    }
  }

  struct SeenModule {
    Address load_bias;
    const void* address;
  };

  const Shelter& shelter_;
  const ReportSettings& settings_;
  OtherThreads& others_ = Shelter::other_threads();
  bool are_others_listed_ = false;
  bool has_names_ = true;
  Output out_;
  FoldedTrace trace_;
  char path_[PATH_MAX] = {};
  SeenModule modules_[256] = {};
  std::size_t module_count_ = 0;
};

}  // namespace

void write_crash_report(const Shelter& shelter, const ReportSettings& settings,
                        const Delivery& delivery) noexcept {
  Report(shelter, settings).of_crash(delivery);
}

bool write_thread_report(const Shelter& shelter, const ReportSettings& settings,
                         const Registers& caller) noexcept {
  return Report(shelter, settings).of_threads(caller);
}

}  // namespace sigwalk::internal
