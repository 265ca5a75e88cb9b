// Profiles a tiny interpreter whose call stack lives in libgc's heap, with the busy
// check. Link with -lgc. docs/collectors.md explains the recipe.

#include <atomic>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <map>
#include <string>
#include <string_view>

#include <gc/gc.h>
#include <sigwalk/sampler.h>

namespace {

// An instruction is one character: '+' counts, 'c' conses, and a digit calls that function.
struct Function {
  const char* name;
  std::string_view code;
};

constexpr Function kProgram[] = {
    {"main", "1112"}, {"count", "++++++++++++++++++++++++++++++++"}, {"build", "c1c"}};

struct Activation {
  const Function* function;
  Activation* caller;
};

class Interpreter {
 public:
  void call(const Function& function) {
    auto* const activation = static_cast<Activation*>(allocate(sizeof(Activation)));
    *activation = {&function, top_.load(std::memory_order_relaxed)};
    top_.store(activation, std::memory_order_release);
    for (const char instruction : function.code) {
      if (instruction == '+') {
        ++count_;
      } else if (instruction == 'c') {
        allocate(2 * sizeof(void*));
      } else {
        call(kProgram[instruction - '0']);
      }
    }
    top_.store(activation->caller, std::memory_order_release);
  }

  sigwalk::Runtime runtime() { return {add_frames, is_busy, this}; }
  [[nodiscard]] long count() const { return count_; }

 private:
  void* allocate(std::size_t size) {
    is_in_collector_ = true;
    void* const object = GC_MALLOC(size);
    is_in_collector_ = false;
    return object;
  }

  static bool is_busy(void* self) { return static_cast<Interpreter*>(self)->is_in_collector_; }

  static std::size_t add_frames(void* self, pid_t, std::uintptr_t* frames, std::size_t capacity) {
    std::size_t depth = 0;
    for (const Activation* activation = static_cast<Interpreter*>(self)->top_;
         activation != nullptr && depth < capacity; activation = activation->caller) {
      frames[depth++] = static_cast<std::uintptr_t>(activation->function - kProgram);
    }
    return depth;
  }

  // Both are shared with this thread's handler. top_ releases a finished activation to
  // it, and the flag's stores stay on either side of the call into libgc.
  std::atomic<Activation*> top_{nullptr};
  std::atomic<bool> is_in_collector_{false};
  long count_ = 0;
};

std::string stack_of(const sigwalk::Sample& sample) {
  if (sample.in_collector) return "(collector)";
  std::string stack = "(interpreter)";
  for (std::size_t i = sample.runtime_depth; i-- > 0;) {
    stack.append(" > ").append(kProgram[sample.runtime_frames[i]].name);
  }
  return stack;
}

}  // namespace

int main() {
  GC_INIT();
  GC_enable_incremental();
  Interpreter interpreter;

  // With one thread, libgc sends no stop signals, so there is no handler to keep out of.
  sigwalk::SamplerOptions options;
  options.all_threads = false;
  options.runtime = interpreter.runtime();
  sigwalk::Sampler sampler;
  std::error_code error = sampler.start(options);
  if (!error) error = sampler.add_this_thread();
  if (error) {
    std::fprintf(stderr, "cannot sample: %s\n", error.message().c_str());
    return 1;
  }
  while (sampler.stats().samples < 200) {
    for (int i = 0; i < 1000; ++i) interpreter.call(kProgram[0]);
  }
  sampler.stop();

  std::map<std::string, std::chrono::duration<double, std::milli>> profile;
  sampler.drain([&](const sigwalk::Sample& sample) { profile[stack_of(sample)] += sample.weight; });
  std::printf("counted to %ld\n", interpreter.count());
  for (const auto& [stack, time] : profile)
    std::printf("%7.1f ms  %s\n", time.count(), stack.c_str());
  return profile.count("(collector)") + profile.count("(interpreter) > main > count") == 2 ? 0 : 1;
}
