// Unmodified programs that allocate much, as commands for the shell.

#ifndef SIGWALK_BENCH_HARNESS_REAL_PROGRAMS_H_
#define SIGWALK_BENCH_HARNESS_REAL_PROGRAMS_H_

#include <string>
#include <vector>

namespace sigwalk::bench {

struct RealProgram {
  std::string name;
  std::string command;

  // `prefix` is variables, or another program that runs this one. Python's objects come from
  // malloc, as they do under a heap profiler.
  [[nodiscard]] std::string with(const std::string& prefix) const {
    return "PYTHONMALLOC=malloc PYTHONHASHSEED=0 " + prefix + ' ' + command + " </dev/null";
  }
};

inline constexpr char kShellQueries[] =
    "'CREATE TABLE t(a, b); WITH RECURSIVE ids(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM ids"
    " WHERE i < 100000) INSERT INTO t SELECT i, hex(i * 7919 % 3001) FROM ids;"
    " SELECT b, sum(a) FROM t GROUP BY b ORDER BY 2;'";

// Each is one process.
inline std::vector<RealProgram> real_programs() {
  return {
      {"sqlite3", std::string("sqlite3 :memory: ") + kShellQueries},
      {"python3",
       "/usr/bin/python3 -c"
       " 'import argparse, ast; ast.dump(ast.parse(open(argparse.__file__).read() * 3))'"},
      {"cc1plus",
       "$(g++ -print-prog-name=cc1plus) -quiet -imultiarch $(g++ -print-multiarch) -D_GNU_SOURCE"
       " -include regex -include iostream -fsyntax-only -o /dev/null /dev/null"}};
}

}  // namespace sigwalk::bench

#endif  // SIGWALK_BENCH_HARNESS_REAL_PROGRAMS_H_
