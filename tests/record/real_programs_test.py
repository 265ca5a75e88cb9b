"""Programs and runtimes that nobody here wrote. Those that take long to install are optional."""

import os
import random
import shutil
import unittest
from pathlib import Path
from typing import Any

from recording import BUILT, PYTHON, RecordTest, output_of, pprof, read_folded


class RealPrograms(RecordTest):
    def assert_complete(self, library: str, *command: str) -> None:
        summary = self.record(*command, output="out.pb.gz")
        self.assertGreaterEqual(self.figure("#% complete", summary), 99.5, summary)
        self.assertNotIn("in no sample", summary)
        self.assertIn(library, pprof("-raw"))

    def write_text(self, megabytes: int) -> str:
        Path("text").write_text(random.Random(1).randbytes(megabytes * 500_000).hex())
        return "text"

    def test_python_with_dlopen(self) -> None:
        self.assert_complete("libbz2", PYTHON, "-c", """
import bz2, time
while time.process_time() < 2:
    bz2.compress(repr([i * i for i in range(50000)]).encode())""")

    def test_sqlite(self) -> None:
        self.assert_complete("libsqlite3", "/usr/bin/sqlite3", ":memory:", """
with recursive n(i) as (select 1 union all select i + 1 from n where i < 1000000)
select count(distinct i * 7919 % 1000003) from n""")

    def test_xz_with_threads(self) -> None:
        self.assert_complete("liblzma", "xz", "-T2", "--block-size=1MiB", self.write_text(3))

    def test_gzip(self) -> None:
        self.assert_complete("gzip", "gzip", self.write_text(16))

    def test_parallel_build(self) -> None:
        for i in range(8):
            Path(f"{i}.c").write_text(f"#include <stdio.h>\nint f(void) {{ return {i}; }}")
        self.record("make", "-sj4", *(f"{i}.o" for i in range(8)), output="out.pb.gz")
        self.assertEqual(len(list(Path().glob("*.o"))), 8)
        self.assertRegex(pprof("-tags"), r"%\): cc1\n")


class Runtimes(RecordTest):
    def need(self, program: str) -> str:
        return shutil.which(program) or self.skipTest(f"{program} is not installed")

    def assert_hot(self, function: str, output: bytes, *command: str, **how: Any) -> None:
        self.assertNotIn("not sampled", self.record(*command, **how))
        self.assertEqual(self.stdout, output)
        stacks = read_folded()
        hot = sum(count for stack, count in stacks if any(function in name for name in stack))
        self.assertGreater(hot, sum(count for _, count in stacks) / 10, stacks)

    def remove_perf_map(self) -> None:
        os.remove(f"/tmp/perf-{Path('pid').read_text().strip()}.map")

    def test_go_with_cgo(self) -> None:
        """A collection ends only if Go's own SIGURG has preempted the endless loop."""
        Path("main.go").write_text("""package main
// static void in_c(void) { for (volatile int i = 0; i < 3000000; ++i); }
import "C"
import "runtime"
func fib(n int) int { if n < 2 { return n }; return fib(n-1) + fib(n-2) }
func main() { go func() { for {} }(); for i := 0; i < 30; i++ { fib(30); C.in_c(); runtime.GC() } }
""")
        output_of("go", "build", "main.go")
        self.assert_hot("main.fib", b"", "./main")
        self.assertIn("in_c", Path("out.folded").read_text())

    def test_go_that_asks_for_the_loader_but_not_for_libc(self) -> None:
        Path("main.go").write_text("package main\nfunc main() { for i := 0; i < 3e8; i++ {} }")
        output_of("env", "CGO_ENABLED=0", "go", "build", "-buildmode=pie", "main.go")
        self.assertIn("does not use glibc", self.record("./main"))

    def test_c_program_that_loads_go(self) -> None:
        Path("main.c").write_text("""#include <dlfcn.h>
            int main(int argc, char** argv) {
              long (*sum)(int, int) = dlsym(dlopen(argv[1], RTLD_NOW), "sum_on_goroutines");
              return sum(40, 30) != 40 * 832040;
            }""")
        output_of("cc", "-o", "main", "main.c")
        self.assert_hot("main.fibonacci", b"", "./main", f"{BUILT.parent}/go/libgo_library.so")

    def test_node(self) -> None:
        self.assert_hot("fib [eval]", b"14930352\n", "sh", "-c", 'echo $$ >pid; exec "$@"', "sh",
                        "node", "--perf-basic-prof", "-p",
                        "function fib(n) { return n < 2 ? n : fib(n - 1) + fib(n - 2) }; fib(36)")
        self.remove_perf_map()

    def test_java(self) -> None:
        Path("F.java").write_text("""class F {
            static int fib(int n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }
            public static void main(String[] none) { System.gc(); System.out.println(fib(40)); }
            }""")
        output_of(self.need("javac"), "F.java")
        self.assert_hot("F.fib", b"102334155\n", "sh", "-c", 'echo $$ >pid; exec "$@"', "sh",
                        "java", "-XX:+UnlockDiagnosticVMOptions", "-XX:+DumpPerfMapAtExit", "F")
        self.remove_perf_map()

    def test_postgresql(self) -> None:
        servers = sorted(Path("/usr/lib/postgresql").glob("*/bin/postgres"))
        if not servers:
            self.skipTest("PostgreSQL is not installed")
        self.assert_hot("PostgresMain", b"number of transactions actually processed: 4000/4000\n",
                        "sh", "-ec", """
            initdb --no-sync data >log
            pg_ctl -D data -o "-F -h '' -k $PWD" start >log
            trap 'pg_ctl -D data stop >log' EXIT
            pgbench -h $PWD -iq postgres 2>log
            pgbench -h $PWD -nc 4 -t 1000 postgres | grep processed""",
                        env={"PATH": f"{servers[-1].parent}:/usr/bin:/bin"}, **self.as_nobody())


if __name__ == "__main__":
    unittest.main()
