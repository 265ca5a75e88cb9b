"""Runs a script as a test. Bazel 9's sh_test would make sigwalk depend on another module."""

def _script_test(context):
    executable = context.actions.declare_file(context.label.name)
    context.actions.symlink(output = executable, target_file = context.file.script, is_executable = True)
    return DefaultInfo(executable = executable, runfiles = context.runfiles(context.files.data))

script_test = rule(
    implementation = _script_test,
    test = True,
    attrs = {
        "data": attr.label_list(allow_files = True),
        "script": attr.label(allow_single_file = True, mandatory = True),
    },
)
