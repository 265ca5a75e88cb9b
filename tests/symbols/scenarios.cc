#include <dlfcn.h>
#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <climits>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <string>
#include <string_view>
#include <thread>

#include <sigwalk/exact.h>
#include <sigwalk/sigwalk.h>
#include <sigwalk/symbols.h>

#include "lib/symbols/demangle.h"
#include "lib/symbols/name_cache.h"
#include "tests/support/scenario.h"
#include "tests/support/seccomp.h"
#include "tests/support/stack_use.h"

namespace sigwalk::test {
namespace {

namespace fs = std::filesystem;

template <class T>
const void* at(T* thing) {
  return reinterpret_cast<const void*>(thing);
}

std::string name_of(const void* pc) {
  char name[1024];
  const std::size_t size = symbolize(pc, name, sizeof name);
  CHECK(size == std::string_view(name).size());
  return name;
}

std::string demangled(std::string_view symbol) {
  std::string buffer(symbol.size() + 1024, '\0');
  internal::Text name(buffer.data(), buffer.size());
  internal::demangle(symbol, name);
  return std::string(name.view());
}

template <class T>
struct Box {
  [[gnu::noinline]] static T twice(T value) { return value * 2; }
};
constexpr std::string_view kTwice = "sigwalk::test::(anonymous namespace)::Box::twice";

int some_variable[4];

// Copies of the plug-ins in a folder of their own, which is the present directory.
class Folder {
 public:
  Folder() : built_(fs::absolute(beside_program(""))) {
    std::string path = fs::temp_directory_path() / "sigwalk-XXXXXX";
    CHECK(mkdtemp(path.data()) != nullptr);
    path_ = fs::canonical(path);
    fs::current_path(path_);
  }
  Folder(const Folder&) = delete;
  Folder& operator=(const Folder&) = delete;
  ~Folder() {
    fs::current_path(before_);
    fs::remove_all(path_);
  }

  // As a package manager does it.
  std::string install(const std::string& plugin) const {  // NOLINT(modernize-use-nodiscard)
    fs::copy_file(built_ / ("libnamed_" + plugin + ".so"), path_ / "new");
    fs::rename(path_ / "new", path_ / "plugin.so");
    return path_ / "plugin.so";
  }

 private:
  fs::path before_ = fs::current_path();
  fs::path built_;
  fs::path path_;
};

struct Plugin {
  explicit Plugin(const std::string& path) : handle(dlopen(path.c_str(), RTLD_NOW)) {
    CHECK(handle != nullptr);
    function = reinterpret_cast<void* (*)()>(dlsym(handle, "hidden_function"))();
  }
  Plugin(const Plugin&) = delete;
  Plugin& operator=(const Plugin&) = delete;
  ~Plugin() { dlclose(handle); }

  void* handle;
  const void* function;
};

SCENARIO(names_static_functions_variables_and_libc) {
  for (int cached = 0; cached < 2; ++cached) {
    errno = EDOM;
    CHECK(name_of(at(Box<int>::twice)) == kTwice);
    CHECK(name_of(static_cast<const char*>(at(Box<int>::twice)) + 1) == kTwice);
    CHECK(name_of(&some_variable[3]) == "sigwalk::test::(anonymous namespace)::some_variable");
    CHECK(name_of(at(getppid)) == "getppid");
    CHECK(name_of(nullptr).empty() && name_of(&cached).empty());
    CHECK(errno == EDOM);
  }
}

SCENARIO(names_the_vdso) {
  const auto* const vdso = reinterpret_cast<const char*>(getauxval(AT_SYSINFO_EHDR));
  if (vdso == nullptr) skip("there is no vDSO");
  char path[64];
  const char* pc = vdso;
  while (pc < vdso + 8192 && name_of(pc).find("clock_gettime") == std::string::npos) pc += 4;
  CHECK(module_at(pc, path, sizeof path) && pc < vdso + 8192);
  CHECK(std::string_view(path) == "linux-vdso.so.1");
}

SCENARIO_ONCE(uses_the_debug_file_of_a_stripped_library) {
  const std::string id = module_at(at(getppid), nullptr, 0)->build_id;
  if (!fs::exists("/usr/lib/debug/.build-id/" + id.substr(0, 2) + '/' + id.substr(2) + ".debug"))
    skip("libc's debug file is not installed");
  std::string names;
  walk(exact, [&](const Frame& frame) { names += name_of(frame.instruction()) + ' '; });
  CHECK(names.find(" main __libc_start_call_main __libc_start_main _start ") != std::string::npos);
}

SCENARIO_ONCE(short_buffer_gives_a_cut_name) {
  for (std::size_t size = 1; size < kTwice.size() + 3; ++size) {
    std::string buffer(100, 'x');
    const std::size_t expected = std::min(size - 1, kTwice.size());
    CHECK_THAT(symbolize(at(Box<int>::twice), buffer.data(), size), ==, expected);
    CHECK(buffer.c_str() == kTwice.substr(0, expected) && buffer[size] == 'x');
  }
  char untouched = 'x';
  CHECK(symbolize(at(getppid), &untouched, 0) == 0 && untouched == 'x');
  CHECK(symbolize(at(getppid), nullptr, 100) == 0);
}

SCENARIO(gives_the_module_of_an_address) {
  const Folder folder;
  const std::string file = folder.install("first_sha1");
  const Plugin plugin("./plugin.so");
  fs::current_path("/");
  char path[PATH_MAX];
  Dl_info loaders{};
  const std::optional<ModuleInfo> module = module_at(plugin.function, path, sizeof path);
  CHECK(module && dladdr(plugin.function, &loaders) != 0 && path == file);
  CHECK_THAT(module->load_bias, ==, reinterpret_cast<std::uintptr_t>(loaders.dli_fbase));
  CHECK_THAT(std::string_view(module->build_id).size(), ==, 40);
  CHECK(name_of(plugin.function) == "plugin::first");

  CHECK(module_at(some_variable, path, sizeof path) && path == fs::read_symlink("/proc/self/exe"));
  CHECK(module_at(plugin.function, path, 3) && path == file.substr(0, 2));
  CHECK(!module_at(path, path, sizeof path) && *path == '\0');
}

SCENARIO(replaced_file_gives_no_name) {
  for (const std::string id : {"sha1", "none"}) {
    const Folder folder;
    const std::string file = folder.install("first_" + id);
    const Plugin plugin(file);
    folder.install("other_" + id);
    CHECK(name_of(plugin.function).empty());
    fs::remove(file);
    CHECK(mkfifo(file.c_str(), 0600) == 0 && name_of(plugin.function).empty());
  }
}

SCENARIO(library_in_the_place_of_another_has_its_own_names) {
  const Folder folder;
  for (const std::string id : {"_sha1", "_none"}) {
    for (const std::string name : {"first", "other", "first"}) {
      const Plugin plugin(folder.install(name + id));
      CHECK(name_of(plugin.function) == "plugin::" + name);
    }
  }
}

SCENARIO_ONCE(lack_of_a_descriptor_is_not_remembered) {
  rlimit limit{};
  CHECK(getrlimit(RLIMIT_NOFILE, &limit) == 0);
  const rlimit none{0, limit.rlim_max};
  char name[64];
  CHECK(setrlimit(RLIMIT_NOFILE, &none) == 0);
  const std::size_t size = symbolize(at(getppid), name, sizeof name);
  CHECK(setrlimit(RLIMIT_NOFILE, &limit) == 0);
  CHECK(size == 0 && name_of(at(getppid)) == "getppid");
}

SCENARIO_ONCE(cached_name_takes_no_system_call) {
  CHECK(name_of(at(Box<int>::twice)) == kTwice);
  static char name[100];
  SystemCallCounter counter;
  CHECK_THAT(counter.count([] { symbolize(at(Box<int>::twice), name, sizeof name); }), ==, 0);
}

SCENARIO(first_names_fit_the_stack_budget) {
  const Folder folder;
  folder.install("first_none");
  const Plugin plugin("./plugin.so");
  static char text[PATH_MAX];
  for (const void* pc : {plugin.function, at(Box<int>::twice), at(getppid), at(some_variable)}) {
    CHECK_THAT(stack_used_by([&] { symbolize(pc, text, sizeof text); }), <=, 3072);
    CHECK(*text != '\0');
    CHECK_THAT(stack_used_by([&] { module_at(pc, text, sizeof text); }), <=, 3072);
  }
  std::string deepest = "_ZZZZZZZZ1f";
  for (int i = 0; i < 7; ++i) deepest += "vE1g";
  internal::Text name(text, sizeof text);
  CHECK_THAT(stack_used_by([&] { internal::demangle(deepest, name); }), <=, 2048);
}

SCENARIO_ONCE(handlers_name_junk_while_libraries_come_and_go) {
  if (is_thread_sanitized()) skip("ThreadSanitizer delays signals");
  if (!is_readable(some_variable, 1) || current_probe() != Probe::process_vm_readv)
    skip("the fallback probe may lose a race with unloading");
  const Folder folder;
  static std::atomic<const char*> near{nullptr};
  static std::atomic<int> handled{0};
  std::signal(SIGUSR1, [](int) {
    char name[100];
    symbolize(near + handled % 64 * 67L, name, sizeof name);  // NOLINT(bugprone-signal-handler)
    CHECK(symbolize(at(Box<int>::twice), name, sizeof name) == kTwice.size() && name == kTwice);
    ++handled;
  });
  std::atomic<bool> is_done{false};
  std::thread loader([&] {
    for (int i = 0; !is_done; ++i) {
      const std::string name = i % 2 == 0 ? "first" : "other";
      const Plugin plugin(folder.install(name + "_sha1"));
      near = static_cast<const char*>(plugin.function);
      CHECK(name_of(plugin.function) == "plugin::" + name);
    }
  });
  while (handled < 2000) {
    pthread_kill(loader.native_handle(), SIGUSR1);
    raise(SIGUSR1);
    usleep(100);
  }
  is_done = true;
  loader.join();
}

// glibc's read() makes cancellation asynchronous, and so it is in a handler that interrupts it.
SCENARIO_ONCE(cancellation_during_a_lookup_leaks_nothing) {
  skip_if_sanitized("the sanitizer cannot follow unwinding out of a handler");
  const int free_descriptor = dup(STDERR_FILENO);
  close(free_descriptor);
  for (int round = 0; round < 20; ++round) {
    static std::atomic<int> lookups;
    const auto look_up_until_cancelled = [](void*) -> void* {
      pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, nullptr);  // NOLINT(cert-pos47-c)
      for (char text[100];;) {
        symbolize(static_cast<const char*>(at(getppid)) + ++lookups, text, sizeof text);
        module_at(some_variable, text, sizeof text);
      }
    };
    pthread_t thread{};
    const int before = lookups;
    CHECK(pthread_create(&thread, nullptr, look_up_until_cancelled, nullptr) == 0);
    while (lookups < before + 2) usleep(100);
    CHECK(pthread_cancel(thread) == 0 && pthread_join(thread, nullptr) == 0);
  }
  CHECK_THAT(dup(STDERR_FILENO), ==, free_descriptor);
}

SCENARIO_ONCE(full_cache_loses_names_but_never_mixes_them) {
  static internal::NameCache cache;
  const auto name_for = [](std::size_t key) {
    std::string name;
    while (name.size() < key % 200) name += std::to_string(key);
    return name.substr(0, key % 200);
  };
  constexpr std::size_t kKeys = 20000;
  for (std::size_t key = 1; key <= kKeys; ++key) cache.insert(key, name_for(key));
  std::size_t found = 0;
  for (std::size_t key = 1; key <= kKeys; ++key) {
    char buffer[256];
    internal::Text name(buffer, sizeof buffer);
    const bool is_found = cache.find(key, name);
    CHECK(name.view() == (is_found ? name_for(key) : ""));
    found += is_found ? 1 : 0;
  }
  CHECK_THAT(found, >, 100);
  CHECK_THAT(found, <, kKeys);
}

SCENARIO_ONCE(demangles_what_libraries_seldom_export) {
  CHECK(demangled("_ZZ4mainENKUliE0_clEi") == "main::{lambda#2}::operator()");
  CHECK(demangled("_ZL3fooi.constprop.0.cold") == "foo");
  CHECK(demangled("_ZNSsD2Ev") == "std::basic_string::~basic_string");
  CHECK(demangled("_ZNK1AcvPKcEv") == "A::operator char const*");
  CHECK(demangled("_Z1fIiENSt9enable_ifIXsr1AIT_E1bEvE4typeEv") == "f");
  CHECK(demangled("_Z1fIiENSt9enable_ifIXsr1AIT_EE1bEvE4typeEv") == "f");
  const std::string deep = "_Z1f" + std::string(5000, 'F') + std::string(5000, 'E');
  for (const std::string& kept : {deep, "_Z" + std::string(5000, 'Z'), std::string("_ZN1A"),
                                  std::string("_Z99f"), std::string("_ZNK1A1BcvS_Ev")}) {
    CHECK(demangled(kept) == kept);
  }
}

}  // namespace
}  // namespace sigwalk::test
