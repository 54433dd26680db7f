"""Runs XLA on one program as far as its buffer assignment, with no chip.

memplan starts this file as `python -c SOURCE SCRATCH`. Standard input has one line of JSON, the request, and then the
program. Standard output gets one JSON object, with the module and its assignment, or with an error.

The compiler cannot be asked to stop early, so it runs in a child process, which is killed once its dump is written.
This process only watches. When standard input closes, as it does however memplan ends, it kills the child and removes
the scratch folder.
"""

import contextlib
import ctypes
import json
import math
import os
import re
import resource
import select
import shutil
import signal
import sys
import traceback
from pathlib import Path
from typing import Any, NoReturn

Target = dict[str, Any]

PR_SET_PDEATHSIG = 1
POLL_SECONDS = 0.02


def isolate() -> None:
    """Keep JAX away from the chips and the network. It reads these when it is imported."""
    os.environ.update(JAX_PLATFORMS="cpu", CUDA_VISIBLE_DEVICES="", TF_CPP_MIN_LOG_LEVEL="2")
    # libtpu would otherwise ask a cloud metadata server what it runs on, take a lock, and log to /tmp.
    os.environ.update(TPU_SKIP_MDS_QUERY="1", TPU_ACCELERATOR_TYPE="v5litepod-4", TPU_WORKER_ID="0")
    os.environ.update(TPU_WORKER_HOSTNAMES="localhost", ALLOW_MULTIPLE_LIBTPU_LOAD="1", TPU_LOG_DIR="disabled")
    # On a TPU VM these describe the real slice, which is not the one to compile for.
    for name in [name for name in os.environ if re.match(r"TPU_.*(BOUNDS|TOPOLOGY|VISIBLE|PROCESS)|MEGASCALE_", name)]:
        del os.environ[name]


def add_flags(target: Target) -> None:
    if target["platform"] == "tpu":  # a program that is over the limit would fail before its assignment is dumped
        os.environ["LIBTPU_INIT_ARGS"] = os.environ.get("LIBTPU_INIT_ARGS", "") + " --xla_tpu_no_crash_on_oom=true"
        return
    os.environ["XLA_FLAGS"] = os.environ.get("XLA_FLAGS", "") + " --xla_gpu_autotune_level=0"  # tuning needs a card
    os.environ["PATH"] = os.path.dirname(sys.executable) + os.pathsep + os.environ.get("PATH", "")  # for ptxas


def devices(target: Target) -> list[Any]:
    """The devices of a slice or a machine, which can be compiled for but not run on."""
    from jax.experimental import topologies

    found = topologies.get_topology_desc(target["name"], target["platform"], **target["topology"]).devices
    return list(found)[: target["devices"]]


def in_mesh_order(chosen: list[Any], text: str) -> list[Any]:
    """A program does not say which chip lies where in its mesh, and the compiler chooses collectives by that.
    They are laid out as jax.make_mesh would, along the links."""
    from jax.experimental import mesh_utils

    axes = re.search(r"sdy\.mesh[^<\n]*<\[([^\]]+)\]", text)
    shape = [int(size) for size in re.findall(r"=(\d+)", axes[1])] if axes else []
    if math.prod(shape) != len(chosen) or chosen[0].platform != "tpu":
        return chosen
    for splits_axes in (False, True):
        with contextlib.suppress(AssertionError, NotImplementedError, ValueError):  # it suits no such layout
            return list(mesh_utils.create_device_mesh(shape, chosen, allow_split_physical_axes=splits_axes).flat)
    return chosen


def to_stablehlo(text: str) -> str:
    if not re.search(r"^HloModule ", text, re.M):
        return text
    from jax._src.lib import xla_client
    from jaxlib import _hlo

    if "xla.sdy." in text:  # XLA turns Shardy off when it also meets the older annotations
        text = re.sub(r", sharding=\{(?:[^{}]|\{[^{}]*\})*\}", "", text)
    proto = _hlo.hlo_module_from_text(text).as_serialized_hlo_module_proto()
    return str(xla_client._xla.mlir.xla_computation_to_mlir_module(xla_client.XlaComputation(proto)))


def compile_text(text: str, target: Target, options: dict[str, Any]) -> Any:
    """Compile HLO or StableHLO to the end, with the options that JAX would pass."""
    import numpy as np
    from jax._src import compiler
    from jax._src.interpreters import mlir
    from jax._src.lib import xla_client
    from jax._src.lib.mlir import ir

    chosen = devices(target) if target["plain_mesh"] else in_mesh_order(devices(target), text)
    overrides = target["options"] | options
    settings = compiler.get_compile_options(1, len(chosen), np.array([chosen]), env_options_overrides=overrides)
    settings.executable_build_options.use_shardy_partitioner = "sdy." in text
    with mlir.make_ir_context():
        module = ir.Module.parse(to_stablehlo(text))
        return chosen[0].client.compile(module, xla_client.DeviceList(tuple(chosen)), settings)


def work(text: str, target: Target, scratch: Path) -> NoReturn:
    """The child: compile, with everything that it prints or stores kept in the scratch folder."""
    try:
        os.setpgid(0, 0)
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        log = os.open(scratch / "log", os.O_WRONLY | os.O_CREAT)
        os.dup2(log, 1)
        os.dup2(log, 2)
        os.environ["TMPDIR"] = str(scratch)
        isolate()
        add_flags(target)
        # These take the place of any that the user's own flags set.
        dump = {"xla_dump_to": str(scratch), "xla_dump_hlo_as_text": True, "xla_dump_hlo_module_re": ".*"}
        compile_text(text, target, dump)
    except BaseException as error:
        (scratch / "error").write_text("".join(traceback.format_exception_only(error)))
    finally:
        os._exit(0)


def finished_dump(scratch: Path, child: int) -> tuple[Path, Path] | None:
    """The scheduled module and its assignment, once the child has closed both."""
    for assignment in scratch.glob("*after_optimizations-buffer-assignment.txt"):
        module = scratch / assignment.name.replace("-buffer-assignment", "")
        if module.exists() and not {os.path.realpath(module), os.path.realpath(assignment)} & open_files(child):
            return module, assignment
    return None


def open_files(process: int) -> set[str]:
    paths = set()
    for descriptor in Path(f"/proc/{process}/fd").iterdir():
        with contextlib.suppress(OSError):  # it has just been closed
            paths.add(os.readlink(descriptor))
    return paths


def failure(scratch: Path, ending: os.waitid_result) -> dict[str, str]:
    if (scratch / "error").exists():
        return {"error": (scratch / "error").read_text(errors="replace")}
    log = (scratch / "log").read_text(errors="replace")
    fatal = re.search(r"^(F\d{4} |ERROR:).*", log, re.M | re.S)
    how = "wrote no buffer assignment" if ending.si_status == 0 else f"ended with status {ending.si_status}"
    ended_by = "" if ending.si_code == os.CLD_EXITED else signal.Signals(ending.si_status).name
    if ended_by:
        how = f"was ended by {ended_by}"
    if ended_by == "SIGKILL":
        how += ", which usually means that this machine ran out of memory"
    return {"error": f"it {how}\n{fatal[0] if fatal else log}", "signal": ended_by}


def watch(child: int, scratch: Path) -> dict[str, str]:
    while not select.select([sys.stdin], [], [], POLL_SECONDS)[0]:
        ending = os.waitid(os.P_PID, child, os.WEXITED | os.WNOHANG | os.WNOWAIT)
        if dump := finished_dump(scratch, child):
            return {"module": dump[0].read_text(errors="replace"), "assignment": dump[1].read_text(errors="replace")}
        if ending:
            return failure(scratch, ending)
    return {"error": "it was stopped"}


def main(scratch: Path) -> None:
    os.setsid()  # so that a signal to memplan's process group leaves this one to clean up
    for ending in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, lambda *_: sys.exit(1))
    request = json.loads(sys.stdin.buffer.readline())
    text = sys.stdin.buffer.read(request["length"]).decode(errors="replace")
    if (child := os.fork()) == 0:
        work(text, request["target"], scratch)
    try:
        os.setpgid(child, child)
        answer = watch(child, scratch)
    finally:
        os.killpg(child, signal.SIGKILL)
        os.waitpid(child, 0)
    if request["dump_to"]:
        os.makedirs(request["dump_to"], exist_ok=True)
        for file in filter(Path.is_file, scratch.glob("module_*")):
            shutil.copy2(file, request["dump_to"])
    json.dump(answer, sys.stdout)


if __name__ == "__main__":
    sys.path = [folder for folder in sys.path if folder]  # a user's own jax.py in the current folder is not JAX
    try:
        main(Path(sys.argv[1]))
    finally:
        shutil.rmtree(sys.argv[1], ignore_errors=True)
