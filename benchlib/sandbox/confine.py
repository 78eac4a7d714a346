"""Kernel isolation that needs no root.

On Linux, Landlock decides which files can be opened, and seccomp closes what Landlock leaves open:
sockets, new processes, chmod and the like. The rules are built here and the worker only puts them in force,
which keeps their libraries out of its forks.
"""

import contextlib
import errno
import functools
import glob
import json
import os
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field

SEATBELT = "/usr/bin/sandbox-exec"
# All that computing and working with files needs. Any other system call fails.
ALLOWED = """
    read write readv writev pread64 pwrite64 lseek close close_range dup dup2 dup3 pipe pipe2 open openat
    stat fstat lstat newfstatat statx statfs fstatfs access faccessat faccessat2 readlink readlinkat
    getdents getdents64 getcwd chdir fchdir mkdir mkdirat rmdir unlink unlinkat rename renameat renameat2
    ftruncate fsync fdatasync fadvise64 sendfile umask poll ppoll select pselect6
    mmap munmap mremap mprotect madvise brk mbind get_mempolicy membarrier
    futex set_robust_list set_tid_address rseq sched_yield sched_getaffinity getcpu
    rt_sigaction rt_sigprocmask rt_sigreturn rt_sigsuspend sigaltstack restart_syscall pause alarm
    setitimer getitimer nanosleep clock_nanosleep clock_gettime clock_getres gettimeofday time times
    getpid getppid gettid getuid geteuid getgid getegid getrusage getrlimit getrandom uname sysinfo
    exit exit_group
"""
STARTING = "vfork fork clone execve wait4 arch_prctl"  # only for a harness that is given a program
# What the worker needs to start, limit, confine and end a fork. The fork gives these up.
WORKING = "fork clone wait4 kill setpgid prlimit64 seccomp landlock_restrict_self"
Call = tuple[str, int, list[int | str]]  # a label, a system call and its arguments; a filter is in hex


@dataclass(frozen=True)
class Plan:
    """The system calls that confine a worker and then each fork, and the open files that they name."""

    worker: list[Call] = field(default_factory=list)
    fork: list[Call] = field(default_factory=list)
    descriptors: list[int] = field(default_factory=list)


def available() -> tuple[str, str]:
    """The best level of isolation here and, where that is only "process", the reason."""
    try:
        if sys.platform == "darwin":
            probe = [SEATBELT, "-p", "(version 1)(allow default)", "/usr/bin/true"]
            subprocess.run(probe, check=True, capture_output=True)
            return "sandbox-exec", ""
        import landlockpy
        import seccompy

        if not landlockpy.supported():
            return "process", "this kernel or container offers no Landlock, which needs Linux 5.13 or later"
        if not seccompy.supported():
            return "process", "this kernel or container offers no seccomp filters"
        return "landlock+seccomp", ""
    except (ImportError, OSError, subprocess.CalledProcessError) as error:
        return "process", str(error)


@functools.cache
def filters(starts_programs: bool) -> tuple[bytes, bytes]:
    """The worker's seccomp filter, and the one that takes the worker's own calls away from a fork.

    Filters add up, and the kernel is slow to load a long one: so that one is inherited.
    """
    import fcntl
    import resource
    import termios

    from landlockpy import abi_version
    from seccompy import Action, ArgCmp, CmpOp, Filter
    from seccompy.syscalls import syscall_nr

    def known(names: str) -> Iterator[str]:
        for name in names.split():
            with contextlib.suppress(ValueError):  # not on this architecture
                syscall_nr(name)
                yield name

    kept = ALLOWED + (STARTING if starts_programs else "")
    if abi_version() >= 6:  # from there on, Landlock keeps signals inside the sandbox
        kept += " kill tgkill"
    both, fork = Filter(default=Action.ERRNO | errno.EPERM), Filter(default=Action.ALLOW)
    # Landlock did not guard truncation before its version 3.
    emptying = os.O_ACCMODE | os.O_TRUNC
    for name in known("open openat"):
        for flags in (os.O_TRUNC, emptying):
            condition = ArgCmp(1 + (name == "openat"), CmpOp.MASKED_EQ, flags, mask=emptying)
            both.errno(name, errno.EPERM, args=[condition])
    for name in known(f"{kept} {WORKING}"):
        both.allow(name)
    both.errno("clone3", errno.ENOSYS)  # its flags cannot be inspected; libc then uses clone
    for command in (fcntl.F_GETFD, fcntl.F_SETFD, fcntl.F_GETFL, fcntl.F_SETFL, fcntl.F_DUPFD_CLOEXEC):
        both.allow("fcntl", args={1: command})
    for command in (termios.FIOCLEX, termios.FIONCLEX, termios.FIONBIO):
        both.allow("ioctl", args={1: command})
    both.errno("ioctl", errno.ENOTTY)

    thread = 0x10000  # CLONE_THREAD
    fork.allow("clone", args=[ArgCmp(0, CmpOp.MASKED_EQ, thread, mask=thread)])
    fork.allow("prlimit64", args={0: 0, 2: 0})
    fork.allow("prlimit64", args={0: 0, 1: resource.RLIMIT_STACK})
    for name in known(WORKING):
        if name not in kept.split():
            fork.errno(name, errno.EPERM)
    return both.program, fork.program


@contextlib.contextmanager
def landlock(readable: list[str], scratch: str, program: str | None) -> Iterator[Plan]:
    """The plan that keeps a fork to `readable`, `scratch` and the allowed system calls."""
    from landlockpy import AccessFS, Ruleset, Scope
    from seccompy.syscalls import syscall_nr

    def call(label: str, name: str, *arguments: int | str) -> Call:
        return label, syscall_nr(name), list(arguments)

    no_new_privileges, set_filter = 38, 1  # PR_SET_NO_NEW_PRIVS, SECCOMP_SET_MODE_FILTER
    both, fork = (call("seccomp", "seccomp", set_filter, 0, code.hex()) for code in filters(bool(program)))
    reading = AccessFS.READ_FILE | AccessFS.READ_DIR
    writing = reading | AccessFS.WRITE_FILE | AccessFS.TRUNCATE | AccessFS.MAKE_REG | AccessFS.MAKE_DIR
    writing |= AccessFS.REMOVE_FILE | AccessFS.REMOVE_DIR | AccessFS.REFER
    paths = {os.path.realpath(path) for path in readable if os.path.exists(path)}
    rights = {
        path: reading if os.path.isdir(path) else AccessFS.READ_FILE
        for path in paths
        if not any(path.startswith(other + "/") for other in paths)
    }
    rights[os.devnull] = AccessFS.READ_FILE | AccessFS.WRITE_FILE
    for path in [program, *glob.glob("/lib*/ld-*.so*")] if program else []:  # the kernel starts its loader
        rights[os.path.realpath(path)] = AccessFS.READ_FILE | AccessFS.EXECUTE
    with Ruleset(scoped=Scope.SIGNAL) as rules:
        for path, access in {**rights, scratch: writing}.items():
            rules.allow_path(path, access)
        held = rules.fileno()
        yield Plan(
            [call("seccomp", "prctl", no_new_privileges, 1, 0, 0, 0), both],
            [call("Landlock", "landlock_restrict_self", held, 0), fork],
            [held],
        )


def seatbelt(command: list[str], readable: list[str], scratch: str, program: str | None = None) -> list[str]:
    """`command` under macOS's sandbox-exec. The worker and all its forks share this profile."""

    def beneath(paths: list[str]) -> str:
        return " ".join(
            f"(subpath {json.dumps(os.path.realpath(path), ensure_ascii=False)})" for path in paths
        )

    python = [
        sys.executable,
        sys.prefix + "/pyvenv.cfg",
        sys.base_prefix + "/Python",
        sys.base_prefix + "/Resources",
        *([program] if program else []),
    ]
    system = ["/System/Library", "/System/Volumes/Preboot", "/private/var/db/dyld"]
    system += ["/opt/homebrew/Cellar", "/usr/local/Cellar"]  # the libraries of Homebrew's Python
    profile = f"""(version 1) (deny default)
        (allow process-fork sysctl-read file-read-metadata)
        (allow signal process-info* (target same-sandbox))
        (allow process-exec {beneath(python)})
        (allow file-read* file-map-executable (literal "/") {beneath([*readable, *python, *system])})
        (allow file-read* file-write* (literal "/dev/null") {beneath([scratch])})"""
    return [SEATBELT, "-p", profile, *command]
