// Names from files of many kinds, which each scenario builds for itself.

#include <elf.h>

#include <cstdint>
#include <cstring>
#include <fstream>
#include <sstream>
#include <utility>

#include "tests/profile/fixtures.h"

namespace sigwalk::test {
namespace {

void save(const std::string& path, const std::string& bytes) {
  CHECK(std::ofstream(path) << bytes);
}

struct Extent {
  std::uint64_t low = 0;
  std::uint64_t size = 0;
};

// `command` prints the two numbers in hexadecimal.
Extent extent_from(const std::string& command) {
  Extent extent;
  CHECK(std::istringstream(output_of(command)) >> std::hex >> extent.low >> extent.size);
  return extent;
}

Extent code_of(const std::string& path) {
  return extent_from("objdump -h " + path + R"( | awk '$2 == ".text" { print $4, $3 }')");
}

Extent bytes_of(const std::string& path, const std::string& section) {
  return extent_from("readelf -SW " + path + " | cut -d] -f2 | awk '$1 == \"" + section +
                     "\" { print $4, $5 }'");
}

Profile of_each_address(const std::string& path, Extent code) {
  Profile profile({{"samples", "count"}});
  for (std::uint64_t i = 0; i < code.size; ++i) {
    CHECK(!profile.add_locations({profile.locate_in_file(path, "", code.low + i)}, {1},
                                 {{"offset", static_cast<long>(i)}}));
  }
  return profile;
}

// Each stack of names, with the number of bytes that have it.
std::string names_in(const std::string& path, Extent code) {
  Profile profile = of_each_address(path, code);
  return text_of(profile);
}

// For each byte its functions, files and lines.
std::string lines_in(const std::string& path, Extent code) {
  CHECK(!of_each_address(path, code).write("lines.pb.gz"));
  const std::string traces = pprof("-traces -lines lines.pb.gz");
  return traces.substr(traces.find("-----"));
}

void assemble(const std::string& source) {
  save("code.s", source);
  output_of("gcc -shared -nostdlib code.s -o code.so");
}

SCENARIO_ONCE(rust_names_have_no_hash) {
  const ScratchFolder folder;
  // Each level refers twice to the one before, so the name would take terabytes.
  const auto back_reference = [](std::size_t offset) {
    constexpr char kDigits[] = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
    return std::string{'B', kDigits[(offset - 1) / 62], kDigits[(offset - 1) % 62], '_'};
  };
  std::string endless = "_RINvC1a1b";
  std::string last = "u";
  for (int level = 0; level < 40; ++level) {
    const std::size_t offset = endless.size() - 2;
    endless.append("T").append(last).append(last).append("E");
    last = back_reference(offset);
  }
  endless += 'E';

  const std::pair<std::string, std::string> names[] = {
      {"_ZN4core3fmt5write17h8a1f06c2d94be735E", "core::fmt::write"},
      {"_ZN3std2rt10lang_start28_$u7b$$u7b$closure$u7d$$u7d$17h5d0c9e417ab2f863E.llvm.1234567",
       "std::rt::lang_start::{{closure}}"},
      {"_RNvNtCs4fqI2P2rA04_4core9panicking9panic_fmt", "core::panicking::panic_fmt"},
      {"_RINvNtCs4fqI2P2rA04_4core3mem4swapmECs7dKq1_4shop.llvm.987", "core::mem::swap::<u32>"},
      {"_ZN4shop5totalERKSs", "shop::total(std::string const&)"},
      {"_ZN4shop5totalEv.cold", "shop::total() [clone .cold]"},
      {"_Read", "_Read"},
      {endless, endless},
  };
  std::ostringstream source;
  for (const auto& [symbol, name] : names) {
    source << '"' << symbol << "\": .byte 0\n.size \"" << symbol << "\", 1\n";
  }
  assemble(source.str());
  Profile profile({{"samples", "count"}});
  std::uint64_t address = code_of("code.so").low;
  for (const auto& [symbol, name] : names) {
    CHECK(!profile.add_locations({profile.locate_in_file("code.so", "", address++)}, {1}));
    CHECK_HAS('\n' + text_of(profile), '\n' + name + " 1\n");
  }
  CHECK_HAS(text_of(profile, ProfileFormat::flame_graph), ">core::panicking::panic_fmt<");
  CHECK(!profile.write("out.pb.gz"));
  CHECK_HAS(pprof("-top out.pb.gz"), " core::fmt::write\n");
}

SCENARIO_ONCE(a_second_path_names_a_file_that_has_gone) {
  const ScratchFolder folder;
  assemble("moved: .byte 0");
  const std::uint64_t address = code_of("code.so").low;
  Profile profile({{"samples", "count"}});
  CHECK(!profile.add_file("gone.so", "", "code.so"));
  CHECK(!profile.add_file("other.so", "0123", "code.so"));
  CHECK(unlink("code.so") == 0);
  CHECK(!profile.add_locations({profile.locate_in_file("gone.so", "", address),
                                profile.locate_in_file("other.so", "0123", address)},
                               {1}));
  CHECK_HAS(text_of(profile), "other.so+0x");
  CHECK_HAS(text_of(profile), ";moved 1\n");
}

SCENARIO_ONCE(a_second_path_may_come_after_the_first_frame) {
  const ScratchFolder folder;
  assemble("moved: .byte 0");
  Profile profile({{"samples", "count"}});
  const std::uint64_t address = code_of("code.so").low;
  CHECK(!profile.add_locations({profile.locate_in_file("gone.so", "", address)}, {1}));
  CHECK(!profile.add_file("gone.so", "", "code.so"));
  CHECK(text_of(profile) == "moved 1\n");
}

constexpr char kAssembly[] = R"(
  .globl typed, untyped, before, with_rules, sized, also_sized, last
  .type typed, %function
  typed: t: .skip 4
  "$d.1": .skip 4
  untyped: .skip 12
  hidden_with_rules: .cfi_startproc; .skip 16; .cfi_endproc; .size hidden_with_rules, 16
  before: .cfi_startproc; .skip 4; .cfi_endproc
  hidden_after: .cfi_startproc; .skip 4; .cfi_endproc
  with_rules: .cfi_startproc; .skip 4
  loop: .skip 16; .cfi_endproc
  hidden_without_rules: .skip 4; .size hidden_without_rules, 4
  sized: s: .skip 4
  inner: .skip 4
  also_sized: "$x": .skip 16; .size sized, 24
  local: .skip 4
  local.loop: .skip 24
  last: .skip 5000
  end_of_text:
  .section other_code, "ax"
  .skip 4
  .data
  .globl variable
  variable: .skip 4
)";

SCENARIO_ONCE(a_symbol_without_a_size_names_its_own_code) {
  const ScratchFolder folder;
  assemble(kAssembly);
  const Extent code = code_of("code.so");
  CHECK(names_in("code.so", code) ==
        "before 4\nhidden_after 4\nhidden_with_rules 16\nhidden_without_rules 4\nlast 5000\nlocal "
        "28\nsized 24\ntyped 8\n"
        "untyped 12\nwith_rules 20\n");
  CHECK_HAS(names_in("code.so", {code.low + code.size, 1}), "code.so+0x");
}

SCENARIO_ONCE(a_symbol_without_a_size_leaves_stripped_functions_alone) {
  const ScratchFolder folder;
  assemble(kAssembly);
  const Extent code = code_of("code.so");
  const Extent variable = extent_from("nm code.so | awk '$3 == \"variable\" { print $1, 1 }'");
  std::string bytes = output_of("strip code.so && cat code.so");
  Elf64_Ehdr header;
  std::memcpy(&header, bytes.data(), sizeof header);
  header.e_shoff = header.e_shnum = header.e_shstrndx = 0;
  std::memcpy(bytes.data(), &header, sizeof header);
  save("no_sections.so", bytes);
  for (const std::string path : {"code.so", "no_sections.so"}) {
    const std::string names = names_in(path, code);
    CHECK_HAS(names, "\nsized 24\ntyped 8\nuntyped 12\nwith_rules 20\n");
    CHECK_HAS(names, "before 4\n");
    CHECK_HAS(names, "last 4096\n");
    CHECK_HAS(names_in(path, variable), path + "+0x");
  }
}

// The optimiser scatters the inlined calls, so DWARF needs lists of ranges for them.
constexpr char kInliningSource[] = R"(struct Box { int size; };
  void sink(int);
  __attribute__((cold)) void complain(int);
  static inline void innermost(int x) {
    if (__builtin_expect(x == 7, 0)) complain(x);
    sink(x * FACTOR);
  }
  static inline void middle(int x) {
    for (int i = 0; i < x; ++i) innermost(i);
  }
  __attribute__((noinline)) static void hidden(Box* box) {
    middle(box->size);
    sink(0);
  }
  void OUTER(Box* box) {
    if (box->size > 9) hidden(box);
    middle(box->size);
    sink(1);
  }
)";

// Two units, so that one has its share of each section at an offset. Only the second has its code
// in one piece, and with that a base address.
void compile(const std::string& command, const std::string& library) {
  save("code.cc", kInliningSource);
  const std::string start = command + " -O2 -fPIC -c code.cc ";
  output_of(start +
            "-DOUTER=first -DFACTOR=3 -ffunction-sections -fdebug-types-section -o first.o && " +
            start + "-DOUTER=second -DFACTOR=12345 -Dcold= -o second.o && " +
            "gcc -shared -nostdlib first.o second.o -o " + library);
}

void check_split_dwarf(const std::string& compiler, const std::string& packer) {
  const ScratchFolder folder;
  output_of("mkdir whole moved");
  compile(compiler, "whole/code.so");
  const Extent code = code_of("whole/code.so");
  const std::string expected = lines_in("whole/code.so", code);
  CHECK_HAS(expected, "code.cc:6 (inline)");

  compile(compiler + " -gsplit-dwarf", "moved/code.so");
  CHECK(lines_in("moved/code.so", code) == expected);
  if (!packer.empty()) output_of(packer + " -o package first.dwo second.dwo");
  output_of("mv *.dwo moved; objcopy --compress-debug-sections=zstd moved/second.dwo");
  CHECK(lines_in("moved/code.so", code) == expected);

  output_of("rm moved/*.dwo");
  const std::string without = lines_in("moved/code.so", code);
  CHECK_HAS(without, " second(Box*) ");
  CHECK_HAS(without, "code.cc:6");
  CHECK(has(without, "(inline)") == has(compiler, "-fsplit-dwarf-inlining"));

  if (packer.empty()) return;
  output_of("mv package moved/code.so.dwp");
  CHECK(lines_in("moved/code.so", code) == expected);
}

SCENARIO_ONCE(gccs_split_dwarf_4_is_read) { check_split_dwarf("gcc -gdwarf-4", "dwp"); }

// Neither of Debian 12's tools can pack it.
SCENARIO_ONCE(gccs_split_dwarf_5_is_read) { check_split_dwarf("gcc -gdwarf-5", ""); }

// These skeletons are like rustc's.
SCENARIO_ONCE(clangs_split_dwarf_4_is_read) {
  check_split_dwarf("clang -gdwarf-4 -fsplit-dwarf-inlining -fdebug-ranges-base-address",
                    "llvm-dwp");
}

SCENARIO_ONCE(clangs_split_dwarf_5_is_read) { check_split_dwarf("clang -gdwarf-5", "llvm-dwp"); }

SCENARIO_ONCE(a_wrong_or_damaged_split_file_leaves_the_names) {
  const ScratchFolder folder;
  compile("gcc -gdwarf-4 -gsplit-dwarf", "code.so");
  const Extent code = code_of("code.so");
  const std::string package = output_of("dwp -o package *.dwo && cat package");
  output_of("mv second.dwo kept; rm first.dwo");
  const std::string expected = names_in("code.so", code);
  CHECK_HAS(expected, "second(Box*) ");
  output_of("mv kept first.dwo; mkfifo second.dwo");
  CHECK(names_in("code.so", code) == expected);

  const auto check_with = [&](const std::string& damaged) {
    save("code.so.dwp", damaged);
    CHECK_HAS(names_in("code.so", code), "second(Box*)");
  };
  const Extent index = bytes_of("package", ".debug_cu_index");
  for (std::size_t at = 0; at < package.size(); at += 4) {
    const bool is_in_index = at - index.low < index.size;
    if (is_in_index || at % 32 == 0) check_with(std::string(package).replace(at, 4, 4, '\xff'));
  }
  check_with(package.substr(0, package.size() / 2));
}

SCENARIO_ONCE(compressed_sections_are_read) {
  const ScratchFolder folder;
  compile("gcc -g", "code.so");
  const Extent code = code_of("code.so");
  const std::string expected = lines_in("code.so", code);
  CHECK_HAS(expected, "code.cc:6 (inline)");
  output_of("cp code.so whole.so");
  for (const std::string method : {"zlib", "zlib-gnu", "zstd"}) {
    output_of("objcopy --compress-debug-sections=" + method + " whole.so code.so");
    CHECK(lines_in("code.so", code) == expected);
  }
  output_of(
      "objcopy --only-keep-debug --compress-debug-sections=zstd whole.so symbols && "
      "objcopy --strip-all --add-gnu-debuglink=symbols whole.so code.so");
  CHECK(lines_in("code.so", code) == expected);
}

SCENARIO_ONCE(what_dwz_moved_to_a_common_file_is_read) {
  const ScratchFolder folder;
  compile("gcc -gdwarf-4 -fdebug-prefix-map=$PWD=.", "code.so");
  const Extent code = code_of("code.so");
  const std::string expected = names_in("code.so", code);
  CHECK_HAS(expected, ";middle;innermost ");
  output_of(
      "mkdir moved; cp code.so twin.so; dwz -m common code.so twin.so && mv code.so moved && "
      "objcopy --compress-debug-sections=zstd common moved/common");
  CHECK(names_in("moved/code.so", code) == expected);
}

SCENARIO_ONCE(zstd_gets_no_more_memory_than_is_plausible) {
  const ScratchFolder folder;
  compile("gcc -g", "code.so");
  const Extent code = code_of("code.so");
  const auto pad_strings_to = [](const std::string& size) {
    output_of("objcopy --dump-section .debug_str=strings code.so && truncate -s " + size +
              " strings && objcopy --update-section .debug_str=strings code.so packed.so && "
              "objcopy --compress-debug-sections=zstd packed.so");
  };
  pad_strings_to("17M");
  CHECK(!has(names_in("packed.so", code), "innermost"));
  pad_strings_to("1M");
  CHECK_HAS(names_in("packed.so", code), "innermost");

  const std::string whole = output_of("cat packed.so");
  const std::uint64_t place = bytes_of("packed.so", ".debug_info").low;
  for (const std::uint64_t size : {0UL, 1UL, 1UL << 20, 1UL << 40, ~0UL}) {
    std::string damaged = whole;
    std::memcpy(&damaged[place + offsetof(Elf64_Chdr, ch_size)], &size, sizeof size);
    save("damaged.so", damaged);
    const std::string names = names_in("damaged.so", code);
    CHECK(has(names, "second(Box*) ") && !has(names, "innermost"));
  }
}

SCENARIO_ONCE(mini_debug_info_adds_to_the_dynamic_symbols) {
  const ScratchFolder folder;
  compile("gcc", "code.so");
  const Extent code = code_of("code.so");
  const std::string expected = names_in("code.so", code);
  CHECK_HAS(expected, "hidden(Box*)");
  output_of(
      "objcopy --only-keep-debug code.so mini && objcopy -Sw -K '*hidden*' -K '*.cold' mini && "
      "xz -0 mini && objcopy -S --add-section .gnu_debugdata=mini.xz code.so");
  CHECK(names_in("code.so", code) == expected);
  output_of("truncate -s 99 mini.xz && objcopy --update-section .gnu_debugdata=mini.xz code.so");
  const std::string names = names_in("code.so", code);
  CHECK(has(names, "second(Box*) ") && !has(names, "hidden"));
}

}  // namespace
}  // namespace sigwalk::test
