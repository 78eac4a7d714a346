"""Kernel isolation for a browser, which needs far more than graded code: processes, /proc and its own sockets.

So this names the system calls that are refused, where `sandbox/confine.py` names those that are allowed.
"""

import contextlib
import ctypes
import errno
import json
import os
import socket
import sys

SYSTEM = "/etc/fonts /var/cache/fontconfig /usr/share /etc/ssl/openssl.cnf /proc /sys/devices/system/cpu"
REFUSED = """
    connect io_uring_setup ptrace process_vm_readv process_vm_writev pidfd_getfd truncate
    chmod fchmodat fchmodat2 chown lchown fchownat setxattr lsetxattr removexattr lremovexattr
    mount umount2 unshare setns keyctl add_key request_key bpf open_by_handle_at
"""


def enter(readable: list[str], scratch: str) -> None:
    """From here on, this thread and what it starts can open only these files, and connect to nothing."""
    (_seatbelt if sys.platform == "darwin" else _landlock)(readable, scratch)


def _landlock(readable: list[str], scratch: str) -> None:
    from landlockpy import AccessFS, Ruleset, Scope
    from seccompy import Action, ArgCmp, CmpOp, Filter

    calls = Filter(default=Action.ALLOW)
    for name in REFUSED.split():
        with contextlib.suppress(ValueError):  # not on this architecture
            calls.errno(name, errno.EPERM)
    # Its processes talk over pairs of sockets. A datagram socket could send to others without `connect`.
    for name in ("socket", "socketpair"):
        for kind in (socket.SOCK_STREAM, socket.SOCK_SEQPACKET):
            local = [ArgCmp(0, CmpOp.EQ, socket.AF_UNIX), ArgCmp(1, CmpOp.MASKED_EQ, kind, mask=0xF)]
            calls.allow(name, args=local)
        calls.errno(name, errno.EPERM)
    calls.load()

    reading = AccessFS.READ_FILE | AccessFS.EXECUTE
    with Ruleset(scoped=Scope.SIGNAL | Scope.ABSTRACT_UNIX_SOCKET) as rules:
        for path in filter(os.path.exists, [*readable, *SYSTEM.split()]):
            rules.allow_path(
                os.path.realpath(path), reading | AccessFS.READ_DIR if os.path.isdir(path) else reading
            )
        rules.allow_path(os.devnull, AccessFS.READ_FILE | AccessFS.WRITE_FILE)
        rules.allow_path(
            scratch, rules.handled_fs & ~(AccessFS.EXECUTE | AccessFS.MAKE_CHAR | AccessFS.MAKE_BLOCK)
        )
        rules.restrict()


def _seatbelt(readable: list[str], scratch: str) -> None:
    def beneath(*paths: str) -> str:
        return " ".join(f"(subpath {json.dumps(os.path.realpath(p), ensure_ascii=False)})" for p in paths)

    profile = f"""(version 1) (allow default)
        (deny network-outbound) (deny network-inbound (local ip))
        (deny file-read-data file-write* {beneath("/Users", "/Volumes", "/tmp")})
        (allow file-read-data {beneath(*readable)})
        (allow file-read-data file-write* {beneath(scratch)})"""
    error = ctypes.c_char_p()
    if ctypes.CDLL(None).sandbox_init(profile.encode(), ctypes.c_uint64(0), ctypes.byref(error)):
        raise OSError(f"sandbox_init: {error.value!r}")
