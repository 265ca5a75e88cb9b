// write_trace(), and the tools that read what it writes.

#include <sys/mman.h>

#include <string>

#include "tests/support/places.h"
#include "tests/tables/fixtures.h"
#include "tests/tables/scratch.h"

// With C names, which the tools print as they are.
extern "C" {

[[gnu::noinline]] void crash_site() {
  sigwalk::test::interrupt_here(SIGILL);
  sigwalk::test::no_tail_call();
}

[[gnu::noinline]] void crash_site_caller() {
  crash_site();
  sigwalk::test::no_tail_call();
}

}  // extern "C"

namespace sigwalk::test {
namespace {

class Report {
 public:
  [[nodiscard]] int descriptor() const { return descriptor_; }

  [[nodiscard]] std::string text() const {
    lseek(descriptor_, 0, SEEK_SET);
    return rest_of(descriptor_);
  }

  [[nodiscard]] std::string through(const std::string& command) const {
    return output_of("(" + command + ") <" + name_of(descriptor_));
  }

 private:
  int descriptor_ = memfd_create("report", 0);
};

bool contains(const std::string& text, const std::string& part) {
  return text.find(part) != std::string::npos;
}

constexpr char kSymbolize[] = "llvm-symbolizer --no-inlines 2>/dev/null";

SCENARIO_ONCE(report_resolves_through_addr2line_and_llvm_symbolizer) {
  skip_if_sanitized("the tools are slow on so large a program");
  choose_rules();
  const Report report;
  const auto on_crash = [&] {
    CHECK(table_walker.write_from_context(report.descriptor(), tables, interrupted(), 2, {}));
  };
  handle(SIGILL, on_crash);
  crash_site_caller();

  const std::string names = "crash_site\ncrash_site_caller\n";
  CHECK(report.through(std::string(kSymbolize) + " | grep ^crash") == names);
  CHECK(report.through("grep ^/ | while read -r file offset _; do"
                       "  addr2line -f -e \"$file\" $offset; done | grep ^crash") == names);
  const std::string id =
      report.through("read -r file _; readelf -n \"$file\" | sed -n 's/.*Build ID: / build-id=/p'");
  CHECK(id.size() > 20 && contains(report.text(), id + "stop=buffer_full\n"));
}

SCENARIO(report_has_a_line_for_each_frame_and_one_for_the_stop) {
  choose_rules();
  const Report report;
  Observed seen{};
  in_handler([&] {
    CHECK(table_walker.write_from_context(report.descriptor(), tables, interrupted(), 256, {}));
    seen = trace(interrupted());
  });
  std::string rest = report.text();
  for (std::size_t i = 0; i < seen.trace.depth; ++i) {
    const std::uintptr_t pc = address(seen.pcs[i]);
    const std::uintptr_t offset = pc - module_at(pc).load_bias - (i == 0 ? 0 : 1);
    char fields[80];
    std::snprintf(fields, sizeof fields, " %#lx #%zu pc=%#lx", offset, i, pc);
    CHECK(rest.front() == '/' && rest.find(fields) < rest.find('\n'));
    rest.erase(0, rest.find('\n') + 1);
  }
  CHECK(rest == "stop=root\n");
}

SCENARIO(frame_outside_all_modules_is_reported_by_address) {
  choose_rules();
  const Report report;
  CHECK(table_walker.write_from_context(report.descriptor(), tables, ucontext_t{}, 256, {}));
  CHECK(report.text().rfind("?? 0x0 #0 pc=0x0\nstop=", 0) == 0);
}

// Reports a frame in a module called `name`.
void check_module_named(const char* name, const char* as_written, bool resolves) {
  if (is_static()) skip("a static program loads no modules");
  const ScratchFile file(name);
  file.copy_from(beside_program(Plugin::kFrameless));
  const Plugin plugin(file.path());
  choose_rules();
  const Report report;
  plugin.symbol()([&] { CHECK(table_walker.write_from_here(report.descriptor(), tables, 9, {})); });
  CHECK(contains(report.text(), as_written));
  CHECK(report.through("grep -Ev '^(\"[^\"]*\"|[^\" ]+) 0x[0-9a-f]+ #[0-9]+ pc=' | cut -c-5") ==
        "stop=\n");
  if (resolves) CHECK(contains(report.through(kSymbolize), "\ncall_back\n"));
}

SCENARIO_ONCE(odd_path_stays_one_field_of_one_line) {
  skip_if_sanitized("the tools are slow on so large a program");
  check_module_named("it's a café.so", "/it's a café.so\" 0x", true);
  check_module_named("a\n\"b\"\t\\\x7f.so", R"(/a\x0a\x22b\x22\x09\x5c\x7f.so 0x)", false);
  const std::string long_name(250, 'n');
  check_module_named(long_name.c_str(), (long_name + " 0x").c_str(), false);
}

SCENARIO(failing_descriptor_gives_false) {
  if (internal::arch::running_on_valgrind()) skip("Valgrind warns of bad descriptors");
  choose_rules();
  int ends[2];
  CHECK(pipe(ends) == 0 && close(ends[0]) == 0 && signal(SIGPIPE, SIG_IGN) != SIG_ERR);
  for (const int descriptor : {-1, open("/dev/full", O_WRONLY), ends[1]}) {
    CHECK(!table_walker.write_from_here(descriptor, tables, 256, {}));
    CHECK(!table_walker.write_from_here(descriptor, tables, 0, {}));
  }
}

}  // namespace
}  // namespace sigwalk::test
