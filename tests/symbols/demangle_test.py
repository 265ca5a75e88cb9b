"""Compares the demangler with c++filt, on every C++ symbol of three libraries.

usage: demangle_test.py DEMANGLE_FILTER [FILE...]
"""

import glob
import re
import subprocess
import sys

TOKEN = re.compile(
    r"\boperator(?:\(\)|<=>|<<=?|>>=?|<=?|>=?|->\*?) ?|\(anonymous namespace\)"
    r"|decltype\(nullptr\)|->|.")


def output_of(command: list[str], text: str = "") -> str:
    return subprocess.run(command, input=text, capture_output=True, text=True, check=True).stdout


def symbols_of(paths: list[str]) -> list[str]:
    found: set[str] = set()
    for path in paths:
        table = [] if path.endswith(".a") else ["--dynamic"]
        found.update(re.findall(r"^_Z[^@\n]*", output_of(["nm", "-j", *table, path]), re.MULTILINE))
    return sorted(found)


def without_arguments(name: str) -> str:
    """Drops template arguments, and the parameters that c++filt -p keeps in inner names."""
    kept = previous = ""
    open_brackets: list[str] = []
    for token in TOKEN.findall(name):
        # Within parentheses, or after them, < and > may be operators.
        is_operator = "(" in open_brackets or (previous == ")" and bool(open_brackets))
        previous = token
        if token == "(" or (token == "<" and not is_operator):
            open_brackets.append(token)
        elif open_brackets:
            if open_brackets[-1] + token in ("()", "<>"):
                open_brackets.pop()
        else:
            kept += token.rstrip() if len(token) > 1 else token
    return re.sub(r"( const| volatile| &&?)+(?=::)", "", kept)


def agrees(ours: str, theirs: str) -> bool:
    theirs = without_arguments(theirs)
    # After "thunk to", c++filt -p gives a whole signature.
    parts = re.fullmatch(r"(.* thunk to |.* clone for )(.*)", ours)
    if not parts:
        return ours == theirs
    prefix, function = parts.groups()
    signature = rf"{re.escape(prefix)}(.* )?{re.escape(function)}( const| volatile| &&?)*"
    return re.fullmatch(signature, theirs) is not None


def check(title: str, paths: list[str], demangler: str) -> bool:
    symbols = symbols_of(paths)
    text = "".join(symbol + "\n" for symbol in symbols)
    ours = output_of([demangler], text).splitlines()
    theirs = output_of(["c++filt", "-p", "-s", "gnu-v3", "--no-recurse-limit"], text).splitlines()
    right = mangled = wrong = unknown = 0
    for symbol, our_name, their_name in zip(symbols, ours, theirs, strict=True):
        if their_name == symbol:
            unknown += 1
        elif our_name == symbol:
            mangled += 1
        elif agrees(our_name, their_name):
            right += 1
        else:
            wrong += 1
            print(f"{symbol}\n  ours:    {our_name}\n  c++filt: {their_name}")
    print(f"{title}: {right} right, {mangled} mangled, {wrong} wrong, {unknown} beyond c++filt")
    return wrong == 0 and right > 1000 and right >= 0.99 * (right + mangled)


def main(demangler: str, *files: str) -> int:
    def installed(name: str) -> str:
        return output_of(["g++", f"-print-file-name={name}"]).strip()

    libraries = {"the files": list(files)} if files else {
        "libstdc++": [installed("libstdc++.so"), installed("libstdc++.a")],
        "libLLVM": [output_of(["llvm-config", "--libdir"]).strip() + "/libLLVM.so"],
        "Boost": glob.glob(installed("libboost_context.a").replace("context", "*")),
    }
    results = [check(title, paths, demangler) for title, paths in libraries.items()]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
