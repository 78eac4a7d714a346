"""Kernel isolation on Linux, for graded code and for the browser.

Landlock decides which files can be opened, and seccomp closes what Landlock leaves open: sockets, new
processes, chmod and the like. For graded code the rules are built here and the worker only puts them in
force, which keeps their libraries out of its forks.

No other file imports `landlockpy` or `seccompy`. They and the Unix modules are imported inside functions,
because other systems lack them. The browser's worker loads this file by its path, so it imports no benchlib.
"""

import contextlib
import ctypes
import errno
import glob
import os
import socket
from collections.abc import Iterator
from typing import Any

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

# A browser needs far more than graded code: processes, /proc and its own sockets. So its jail names the
# system's files that it may read, and the system calls that are refused.
SYSTEM = "/etc/fonts /var/cache/fontconfig /usr/share /etc/ssl/openssl.cnf /proc /sys/devices/system/cpu"
REFUSED = """
    connect io_uring_setup ptrace process_vm_readv process_vm_writev pidfd_getfd truncate
    chmod fchmodat fchmodat2 chown lchown fchownat setxattr lsetxattr removexattr lremovexattr
    mount umount2 unshare setns keyctl add_key request_key bpf open_by_handle_at
"""

# The kernel's own constants.
CLONE_THREAD = 0x10000
PR_SET_CHILD_SUBREAPER = 36
PR_SET_NO_NEW_PRIVS = 38
SECCOMP_SET_MODE_FILTER = 1
SOCK_TYPE_MASK = 0xF


def available() -> tuple[str, str]:
    """The level of isolation that this kernel offers and, where that is not the best, the reason."""
    import seccompy

    if not seccompy.supported():
        return "process", "this kernel or container offers no seccomp filters"
    if not _landlock_version():
        return "seccomp", "this kernel or container offers no Landlock, which needs Linux 5.13 or later"
    return "landlock+seccomp", ""


def _landlock_version() -> int:
    """0 where the kernel has no Landlock, or a container refuses it."""
    import landlockpy

    try:
        return landlockpy.abi_version()
    except OSError:
        return 0


# Graded code


@contextlib.contextmanager
def plan(
    level: str, readable: list[str], scratch: str, program: str | None
) -> Iterator[dict[str, list[Any]]]:
    """The system calls that confine a `worker` and then each `fork`, and the `descriptors` that they name."""
    worker, fork, descriptors = [], [], []
    with contextlib.ExitStack() as stack:
        if level == "landlock+seccomp":
            from landlockpy import Ruleset, Scope

            rules = stack.enter_context(Ruleset(scoped=Scope.SIGNAL))
            _allow_files(rules, readable, scratch, program)
            fork.append(_call("landlock_restrict_self", rules.fileno(), 0))
            descriptors.append(rules.fileno())
        if "seccomp" in level:
            # Filters add up, and the kernel is slow to load a long one. So a fork inherits the long one.
            kept = ALLOWED.split() + (STARTING.split() if program else [])
            if _landlock_version() >= 6:  # from there on, Landlock keeps signals inside the sandbox
                kept += ["kill", "tgkill"]
            worker.append(_call("prctl", PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
            worker.append(_call("seccomp", SECCOMP_SET_MODE_FILTER, 0, _worker_filter(kept).hex()))
            fork.append(_call("seccomp", SECCOMP_SET_MODE_FILTER, 0, _fork_filter(kept).hex()))
        yield {"worker": worker, "fork": fork, "descriptors": descriptors}


def _call(name: str, *arguments: int | str) -> list[int | str]:
    """A system call's name, number and arguments. A filter is in hex."""
    from seccompy.syscalls import syscall_nr

    return [name, syscall_nr(name), *arguments]


def _allow_files(rules: Any, readable: list[str], scratch: str, program: str | None) -> None:
    """Say what a fork may do with each path and with all that is inside it."""
    from landlockpy import AccessFS

    writing = AccessFS.WRITE_FILE | AccessFS.TRUNCATE | AccessFS.MAKE_REG | AccessFS.MAKE_DIR
    removing = AccessFS.REMOVE_FILE | AccessFS.REMOVE_DIR | AccessFS.REFER
    _allow_reading(rules, readable)
    _allow_reading(rules, [os.devnull], AccessFS.WRITE_FILE)
    _allow_reading(rules, [scratch], writing | removing)
    if program:  # the kernel starts it through its loader
        _allow_reading(rules, [program, *glob.glob("/lib*/ld-*.so*")], AccessFS.EXECUTE)


def _allow_reading(rules: Any, paths: list[str], more: int = 0) -> None:
    """Add a rule for each of the paths that exists: it may be read, and has `more` rights besides."""
    from landlockpy import AccessFS

    for path in filter(os.path.exists, paths):
        listing = AccessFS.READ_DIR if os.path.isdir(path) else 0
        rules.allow_path(path, AccessFS.READ_FILE | listing | more)


def _worker_filter(kept: list[str]) -> bytes:
    """Refuses every call but those in `kept` and the worker's own."""
    import fcntl
    import termios

    from seccompy import Action, ArgCmp, CmpOp, Filter

    calls = Filter(default=Action.ERRNO | errno.EPERM)
    # Landlock does not guard truncation before its version 3, so refuse O_TRUNC without writing.
    mask = os.O_ACCMODE | os.O_TRUNC
    flags_argument = {"open": 1, "openat": 2}
    for name in _existing(list(flags_argument)):
        for flags in (os.O_TRUNC, mask):
            truncates = ArgCmp(flags_argument[name], CmpOp.MASKED_EQ, flags, mask=mask)
            calls.errno(name, errno.EPERM, args=[truncates])
    for name in _existing(kept + WORKING.split()):
        calls.allow(name)
    calls.errno("clone3", errno.ENOSYS)  # its flags cannot be inspected; libc then uses clone
    for command in (fcntl.F_GETFD, fcntl.F_SETFD, fcntl.F_GETFL, fcntl.F_SETFL, fcntl.F_DUPFD_CLOEXEC):
        calls.allow("fcntl", args={1: command})
    for command in (termios.FIOCLEX, termios.FIONCLEX, termios.FIONBIO):
        calls.allow("ioctl", args={1: command})
    calls.errno("ioctl", errno.ENOTTY)
    return calls.program


def _fork_filter(kept: list[str]) -> bytes:
    """Refuses the worker's own calls, unless they are in `kept`."""
    import resource

    from seccompy import Action, ArgCmp, CmpOp, Filter

    calls = Filter(default=Action.ALLOW)
    calls.allow("clone", args=[ArgCmp(0, CmpOp.MASKED_EQ, CLONE_THREAD, mask=CLONE_THREAD)])
    calls.allow("prlimit64", args={0: 0, 2: 0})  # to read its own limits
    calls.allow("prlimit64", args={0: 0, 1: resource.RLIMIT_STACK})  # to set its own stack's
    for name in _existing(WORKING.split()):
        if name not in kept:
            calls.errno(name, errno.EPERM)
    return calls.program


def _existing(names: list[str]) -> list[str]:
    """Those of the system calls that this architecture has."""
    from seccompy.syscalls import syscall_nr

    found = []
    for name in names:
        with contextlib.suppress(ValueError):
            syscall_nr(name)
            found.append(name)
    return found


# The browser


def enter_jail(readable: list[str], scratch: str) -> None:
    """From here on, this thread and what it starts connect to nothing and, with Landlock, open only these files."""
    from landlockpy import AccessFS, Ruleset, Scope
    from seccompy import Action, ArgCmp, CmpOp, Filter

    calls = Filter(default=Action.ALLOW)
    for name in _existing(REFUSED.split()):
        calls.errno(name, errno.EPERM)
    # Its processes talk over pairs of sockets. A datagram socket could send to others without `connect`.
    is_local = ArgCmp(0, CmpOp.EQ, socket.AF_UNIX)
    for name in ("socket", "socketpair"):
        for kind in (socket.SOCK_STREAM, socket.SOCK_SEQPACKET):
            calls.allow(name, args=[is_local, ArgCmp(1, CmpOp.MASKED_EQ, kind, mask=SOCK_TYPE_MASK)])
        calls.errno(name, errno.EPERM)
    calls.load()
    if not _landlock_version():
        return

    not_in_scratch = AccessFS.EXECUTE | AccessFS.MAKE_CHAR | AccessFS.MAKE_BLOCK
    with Ruleset(scoped=Scope.SIGNAL | Scope.ABSTRACT_UNIX_SOCKET) as rules:
        _allow_reading(rules, readable + SYSTEM.split(), AccessFS.EXECUTE)
        _allow_reading(rules, [os.devnull], AccessFS.WRITE_FILE)
        rules.allow_path(scratch, rules.handled_fs & ~not_in_scratch)
        rules.restrict()


def adopt_orphans() -> None:
    """Keep processes that detach from their parents as children of this one, so that it can end them."""
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
