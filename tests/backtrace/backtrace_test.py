"""Runs programs with and without the drop-in, which LIBRARY names, in the folder that has them."""

import os
import re
import subprocess
import unittest

LIBRARY = os.environ["LIBRARY"]
CLIENT = "./backtrace_plain_client"
PLACES = ("plain", "deep", "thread", "handler", "beside_loader", "leaving", "constructor",
          "malloc_in_dlopen")

PYTHON = """
import ctypes
libc = ctypes.CDLL(None)
libc.backtrace_symbols.restype = ctypes.POINTER(ctypes.c_char_p)
@ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)
def compare(left, right):
    pcs = (ctypes.c_void_p * 100)()
    depth = libc.backtrace(pcs, 100)
    for line in libc.backtrace_symbols(pcs, depth)[:depth]:
        print(line.partition(b")")[0] if b"(" in line and b"()" not in line else b"no symbol")
    return 0
libc.qsort((ctypes.c_int * 2)(), 2, 4, compare)
"""


def run(*command: str, status: int = 0, **environment: str) -> subprocess.CompletedProcess[str]:
    done = subprocess.run(command, env={**os.environ, **environment}, capture_output=True,
                          text=True, timeout=60, check=False)
    assert done.returncode == status, done
    return done


def is_served(function: str, *command: str, **environment: str) -> bool:
    """Whether the loader binds no call of it to libc or libgcc."""
    log = run(*command, status=0, LD_DEBUG="bindings", **environment).stderr
    return not re.search(rf"to \S*/lib(c|gcc_s)\.so.*`{function}'.*\[", log)


class BacktraceTest(unittest.TestCase):
    maxDiff = None

    def test_first_trace_equals_glibcs_and_libgccs_and_allocates_nothing(self) -> None:
        for place in PLACES:
            with self.subTest(place):
                command = (CLIENT, place, "./libbacktrace_plugin.so")
                ours = run(*command, LD_PRELOAD=LIBRARY)
                self.assertEqual(ours.stdout, run(*command).stdout)
                self.assertEqual(ours.stderr, "0 mallocs\n")

    def test_both_forms_take_the_calls(self) -> None:
        for function in ("backtrace", "_Unwind_Backtrace"):
            self.assertFalse(is_served(function, CLIENT, "plain"))
            self.assertTrue(is_served(function, CLIENT, "plain", LD_PRELOAD=LIBRARY))
            self.assertTrue(is_served(function, "./backtrace_linked_client", "leaving"))

    def test_stands_aside_for_another_unwinders_accessors(self) -> None:
        theirs = run(CLIENT, "plain", LD_PRELOAD="libunwind.so.8").stdout
        ours = run(CLIENT, "plain", LD_PRELOAD=f"{LIBRARY} libunwind.so.8").stdout
        self.assertEqual(ours.partition("\n")[2], theirs.partition("\n")[2])

    def test_python_through_ctypes(self) -> None:
        ours = run("/usr/bin/python3", "-c", PYTHON, LD_PRELOAD=LIBRARY).stdout
        self.assertEqual(ours, run("/usr/bin/python3", "-c", PYTHON).stdout)
        self.assertRegex(ours, "(?s)_ctypes.*qsort.*libffi.*Py_BytesMain")

    def test_address_sanitizer_reports_the_same_frames(self) -> None:
        options = {"ASAN_OPTIONS": "fast_unwind_on_malloc=0:verify_asan_link_order=0"}

        def frames(kind: str, **environment: str) -> list[str]:
            command = (f"./backtrace_{kind}_sqlite", "10", "freed")
            report = run(*command, status=1, **options, **environment).stderr
            # Linking the drop-in moves the program's own code.
            report = re.sub(r"\(\S*/backtrace_\w+_sqlite\+\w+\)", "", report)
            return re.findall(r"^ +#\d+ 0x\w+ (.*)", report, re.MULTILINE)

        theirs = frames("plain")
        self.assertIn("sqlite3_mprintf", "".join(theirs))
        self.assertEqual(frames("plain", LD_PRELOAD=LIBRARY), theirs)
        self.assertEqual(frames("linked"), theirs)
        self.assertTrue(is_served("_Unwind_Backtrace", "./backtrace_linked_sqlite", **options))


if __name__ == "__main__":
    unittest.main()
