"""Plays nvcc for Windows with MSVC, by way of the Linux nvcc whose path is the first argument.

It has the habits that were seen with nvcc 13.0 and MSVC 14.44 under Wine:

- Line markers are `#line 1 "Z:\\\\path"`, absolute and with doubled backslashes, except for the main file.
- The front end refuses `__attribute__((device))`, and takes `__declspec(__device__)`.
- Warnings, `ptxas -v` and the name of each source go to standard output.
- `link/..` is resolved before the link is followed.
"""

import os
import re
import shutil
import subprocess
import sys

real, *given = sys.argv[1:]
FOR_GCC = {"/Zc:preprocessor": [], "/utf-8": [], "/MD": ["-Xcompiler=-fPIC"]}

args = []
for previous, arg in zip([""] + given, given):
    option = arg.removeprefix("-Xcompiler=")
    if previous == "-ccbin":
        args.append("g++")
    elif option.startswith("/FI"):
        args.append("-Xcompiler=-include," + option[3:])
    elif option.startswith(("-include", "-f")) and option != arg:
        sys.exit(f"cl : Command line error D8021 : invalid argument '{option}'")
    else:
        args += FOR_GCC.get(option, [arg])

# The parent of a copy is the working folder, as that of a link is on Windows.
for name in os.listdir():
    if os.path.islink(name) and os.path.isdir(name):
        target = os.readlink(name)
        os.unlink(name)
        shutil.copytree(target, name)


def msvc_marker(marker):
    path = marker[2]
    if path.startswith(b"<") or marker[1] == b"0":
        return b""
    if path not in (b"unit.cu", b"trial.cu"):
        path = b"Z:" + os.path.abspath(path).replace(b"/", b"\\\\")
    return b'#line %s "%s"' % (marker[1], path)


if "unit.cup" in args:
    text = open("unit.cup", "rb").read()
    if re.search(rb"__attribute__\(\((device|global)\)\)", text):
        print("unit.cup(1): error: this declaration has no storage class or type specifier")
        sys.exit(2)
    text = re.sub(rb"__declspec\(__(device|global)__\)", rb"__attribute__((\1))", text)
    # With no marks on them, the system's headers would give warnings that MSVC's do not.
    text = re.sub(rb'(?m)^#line (\d+) ("/(?:usr|[^"]*/include/)[^"]*")', rb"# \1 \2 3", text)
    open("unit.cup", "wb").write(text)

result = subprocess.run([real, *args], capture_output=True)
if "-c" in args and result.returncode == 0:
    # A library's object must be for the target. Nothing else is read of one from MSVC, so it is the header of an empty one.
    open(args[args.index("-o") + 1], "wb").write(b"\x64\x86" + bytes(18))
if "-E" in args:
    text = re.sub(rb'(?m)^# (\d+) "([^"]*)".*$', msvc_marker, result.stdout)
    sys.stdout.buffer.write(re.sub(rb"__attribute__\(\((device|global)\)\)", rb"__declspec(__\1__)", text))
    sys.stderr.buffer.write(b"unit.cu\n" + result.stderr)
else:
    names = b"unit.cup\r\n" if "unit.cup" in args else b""
    sys.stdout.buffer.write(names + (result.stdout + result.stderr).replace(b"\n", b"\r\n"))
sys.exit(result.returncode)
