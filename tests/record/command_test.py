"""The command's arguments, streams and exit status."""

import os
import pty
import select
import shutil
import signal
import subprocess
import unittest
from pathlib import Path

from recording import BURN, SIGWALK, STATIC_PROGRAM, WORKLOAD, RecordTest


class Refusals(RecordTest):
    def assert_refused(self, cause: str, *arguments: str, status: int = 125) -> None:
        Path("sigwalk.svg").write_text("earlier")
        files = sorted(os.listdir())
        self.assertIn(cause, self.sigwalk(*arguments, status=status))
        self.assertEqual(sorted(os.listdir()), files)
        self.assertEqual(Path("sigwalk.svg").read_text(), "earlier")

    def test_bad_command(self) -> None:
        self.assert_refused("give a command", "--")
        self.assert_refused("not found", "--", "no-such-command", status=127)
        self.assert_refused("No such file", "-o", "new.svg", "--", "./none", status=127)
        self.assert_refused("Permission denied", "--", "./sigwalk.svg", status=126)

    def test_bad_options(self) -> None:
        os.mkdir("folder.svg")
        for cause, *options in [("unknown format", "-o", "out.txt"),
                                ("No such file", "-o", "none/out.svg"),
                                ("Is a directory", "-o", "folder.svg"),
                                *(("frequency", "-F", hz) for hz in "0 -1 x 1.5 10001".split())]:
            self.assert_refused(cause, *options, "--", "touch", "ran")

    def test_static_program(self) -> None:
        self.assert_refused("statically linked", "--", STATIC_PROGRAM, "--version")
        Path("script").write_text(f"#! {STATIC_PROGRAM} --version\n")
        os.chmod("script", 0o755)
        self.assert_refused("statically linked", "--", "./script")

    def test_set_uid_program(self) -> None:
        os.chmod(shutil.copy("/bin/true", "."), 0o4700)
        self.assert_refused("set-uid", "--", "./true")


class Transparency(RecordTest):
    def test_streams_arguments_and_status(self) -> None:
        summary = self.record("sh", "-c", 'cat; printf "%s|" "$@"; echo err >&2; exit 42',
                              "sh", "[a,b]", "", "--", "-o", input=b"in\0", status=42)
        self.assertEqual(self.stdout, b"in\0[a,b]||--|-o|")
        self.assertTrue(summary.startswith("err\n"))

    def test_ctrl_c_and_kill(self) -> None:
        for stop in signal.SIGINT, signal.SIGTERM, signal.SIGALRM:
            pid, terminal = pty.fork()
            if pid == 0:
                signal.signal(signal.SIGINT, signal.SIG_DFL)
                os.execl(SIGWALK, "sigwalk", "record", "-o", f"{os.getcwd()}/out.folded", "--",
                         WORKLOAD, "burn", "100", "pause")
            self.addCleanup(os.close, terminal)
            self.assertIn(b"paused", os.read(terminal, 100))
            if stop == signal.SIGINT:
                os.write(terminal, b"\x03")
            else:
                os.kill(pid, stop)
            self.assertEqual(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]), 128 + stop)
            self.assert_time(BURN, 100)
            os.remove("out.folded")

    def test_inherited_alarm(self) -> None:
        self.record("sleep", "60", status=128 + signal.SIGALRM,
                    preexec_fn=lambda: signal.setitimer(signal.ITIMER_REAL, 1))

    def test_agents_leave_a_recorder_that_was_killed(self) -> None:
        """The shell is the mailbox's last user. It waits until it has been orphaned."""
        script = """kill -9 $PPID
            while grep -qx "PPid:.$PPID" /proc/$$/status; do :; done
            cat /proc/self/maps; exit"""
        self.record("sh", "-c", script, status=-signal.SIGKILL, stdin=subprocess.DEVNULL)
        self.assertIn(b"libsigwalk_agent.so", self.stdout)
        self.assertNotIn(b"SYSV", self.stdout)

    def test_without_root_from_an_awkward_prefix(self) -> None:
        self.record("sh", "-c", "./record_workload close burn 100", **self.as_nobody(WORKLOAD))
        self.assert_time(BURN, 100)


class JobControl(RecordTest):
    """Types into an interactive shell."""

    def setUp(self) -> None:
        super().setUp()
        shell, self.terminal = pty.fork()
        if shell == 0:
            for number in signal.SIGINT, signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU:
                signal.signal(number, signal.SIG_DFL)
            os.execle("/bin/bash", "bash", "--norc", "--noediting", "+o", "history",
                      {"PS1": "status $?.", "PATH": os.defpath, "SIGWALK": SIGWALK})
        self.addCleanup(os.waitpid, shell, 0)
        self.addCleanup(os.close, self.terminal)
        self.type("", "status 0.")

    def type(self, keys: str, answer: str) -> None:
        os.write(self.terminal, keys.encode())
        screen = b""
        while answer.encode() not in screen:
            self.assertTrue(select.select([self.terminal], [], [], 20)[0], screen)
            screen += os.read(self.terminal, 1)

    def test_command_that_makes_a_group_of_its_own(self) -> None:
        self.type("$SIGWALK record -- timeout 60 tr a-z A-Z\none\n", "ONE")
        self.type("\x03", "status 130.")

    def test_the_same_in_a_pipeline(self) -> None:
        self.type("$SIGWALK record -- timeout 60 sh -c 'echo one | tr a-z A-Z >&2; exec sleep 60'"
                  " | cat\n", "ONE")
        self.type("\x03", "sigwalk: wrote")

    def test_recorder_takes_the_terminal_back_for_its_summary(self) -> None:
        self.type("stty tostop; $SIGWALK record -- timeout 60 head -1\none\n", "sigwalk: wrote")

    def test_nested_shell_that_suspends_itself(self) -> None:
        self.type("$SIGWALK record -- bash --norc +o history -ic 'suspend; exit 7'\n",
                  "status 147.")
        self.type("fg\n", "status 7.")

    def test_command_that_is_paused_by_its_id(self) -> None:
        self.type("$SIGWALK record -- sh -c 'while sleep .2; kill -CONT $$; do :; done &"
                  " kill -STOP $$; exit 7'\n", "status 7.")

    def test_command_that_stops_itself(self) -> None:
        for group in "", "perl -e 'setpgrp; exec @ARGV'":
            self.type(f"$SIGWALK record -- {group} sh -c 'kill -TSTP $$; exit 7'\n", "status 148.")
            self.type("fg\n", "status 7.")


if __name__ == "__main__":
    unittest.main()
