"""Gathers the sections into one Markdown report that ends with the targets."""

import importlib
import pkgutil
import platform
import re
from dataclasses import astuple
from pathlib import Path

from report import sections
from report.results import Results
from report.table import Table


def describe_machine(results: Results) -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    compiler = results.context["compiler"]
    return (f"{model[1] if model else platform.machine()}, {results.context['num_cpus']} cores; "
            f"Linux {platform.release().partition('-')[0]}; {' '.join(platform.libc_ver())}; "
            f"{'GCC ' if compiler[0].isdigit() else ''}{compiler}.\n")


def render(results: Results) -> str:
    modules = [importlib.import_module(f"{sections.__name__}.{found.name}")
               for found in pkgutil.iter_modules(sections.__path__)]
    modules.sort(key=lambda module: int(module.ORDER))
    tables = [table for module in modules for table in module.tables(results)]
    targets = [astuple(target) for module in modules if hasattr(module, "targets")
               for target in module.targets(results)]
    tables.append(Table("Targets", "For 64 warm frames, unless a row says otherwise.",
                        ["", "Target", "Measured", "Verdict"], targets, label_columns=2))
    parts = [describe_machine(results), *(table.markdown() for table in tables)]
    return "\n".join(filter(None, parts))
