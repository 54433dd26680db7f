#!/usr/bin/env python3
"""Compile programs on a real GPU, with its autotuner, run them, and record what its allocator saw.

    card.py OUT FILE... [--jobs N] [--limit BYTES]

Each FILE is HLO or StableHLO for one device. It needs only JAX with a CUDA plugin. OUT gets NAME.json with the figures,
and NAME.after.hlo.gz with the scheduled module. A program that OUT already has is skipped.

Each program has a process of its own, since an allocator's peak cannot be reset. Several may compile at once, but they
run one at a time. With --limit, the allocator takes just that much at the start, as it does with its share of a card.
"""

import argparse
import fcntl
import gzip
import json
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

sys.path.append(str(Path(__file__).resolve().parents[2] / "internal" / "exact"))

from compiler import to_stablehlo

STEPS = 3
MOST_IN_POOLS = 0.9  # of the card; each process also needs room outside its pool
LONGEST_SECONDS = 240


def name_of(file: Path) -> str:
    return file.name.split(".")[0]


def load(text: str, device: Any) -> tuple[Any, list[tuple[tuple[int, ...], Any]]]:
    """Gives the executable, and the shape and type of each argument."""
    import numpy as np
    from jax._src import compiler
    from jax._src.interpreters import mlir
    from jax._src.lib import xla_client
    from jax._src.lib.mlir import ir

    settings = compiler.get_compile_options(1, 1, np.array([[device]]))
    settings.executable_build_options.use_shardy_partitioner = "sdy." in text
    with mlir.make_ir_context():
        module = ir.Module.parse(to_stablehlo(text))
        types = {str(mlir.dtype_to_ir_type(dtype)): dtype for dtype in mlir._dtype_to_ir_type if dtype.itemsize}
        inputs = [ir.RankedTensorType(t) for t in ir.SymbolTable(module.operation)["main"].type.inputs]
        arguments = [(tuple(t.shape), types[str(t.element_type)]) for t in inputs]
        return device.client.compile_and_load(module, xla_client.DeviceList((device,)), settings), arguments


def step(executable: Any, arguments: list[tuple[tuple[int, ...], Any]], device: Any) -> float:
    """Runs the program once on fresh zeros, since it may donate them, and gives the seconds that it took."""
    import jax
    import numpy as np

    with jax.enable_x64():
        inputs = jax.block_until_ready([jax.device_put(np.zeros(*argument), device) for argument in arguments])
    start = time.perf_counter()
    jax.block_until_ready(executable.execute_sharded(inputs).disassemble_into_single_device_arrays())
    return time.perf_counter() - start


def measure(file: Path, out: Path, figures: dict[str, Any]) -> None:
    import jax

    device, raw = jax.devices()[0], file.read_bytes()
    figures |= {"card": device.device_kind, "jax": jax.__version__}
    executable, arguments = load((gzip.decompress(raw) if file.suffix == ".gz" else raw).decode(), device)
    (out / f"{name_of(file)}.after.hlo.gz").write_bytes(gzip.compress(executable.hlo_modules()[0].to_string().encode()))
    sizes = executable.get_compiled_memory_stats()
    figures["total_bytes"] = (
        sizes.argument_size_in_bytes + sizes.output_size_in_bytes - sizes.alias_size_in_bytes + sizes.temp_size_in_bytes
    )
    figures["limit_bytes"] = device.memory_stats()["bytes_limit"]
    figures["autotuning_peak_bytes"] = device.memory_stats()["peak_bytes_in_use"]
    with (out / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        figures["step_seconds"] = round(min(step(executable, arguments, device) for _ in range(STEPS)), 5)
        figures["allocator_peak_bytes"] = device.memory_stats()["peak_bytes_in_use"]


def record(file: Path, out: Path) -> None:
    figures: dict[str, Any] = {}
    try:
        measure(file, out, figures)
    except Exception as error:  # running out of memory is a result
        figures["error"] = str(error)[:400]
    (out / f"{name_of(file)}.json").write_text(json.dumps(figures) + "\n")


def card_bytes() -> int:
    """JAX takes its limit only as a share of the card, and tells the card's size only as a limit."""
    ask = "import jax; print(jax.devices()[0].memory_stats()['bytes_limit'])"
    whole = os.environ | {"XLA_CLIENT_MEM_FRACTION": "1", "XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
    return int(subprocess.run([sys.executable, "-c", ask], env=whole, check=True, capture_output=True).stdout)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("out", type=Path)
    parser.add_argument("files", type=Path, nargs="+")
    parser.add_argument("--jobs", type=int, default=1, help="how many compile at once")
    parser.add_argument("--limit", type=int, help="the bytes that the allocator takes")
    parser.add_argument("--child", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.child:
        return record(args.files[0], args.out)
    args.out.mkdir(parents=True, exist_ok=True)
    if args.limit:
        share = args.limit / card_bytes()
        if share * args.jobs > MOST_IN_POOLS:
            parser.error("the card has no room for so many pools of that size; lower --jobs or --limit")
        os.environ["XLA_CLIENT_MEM_FRACTION"] = str(share)
    elif args.jobs > 1:
        os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"

    def start(file: Path) -> None:
        result = args.out / f"{name_of(file)}.json"
        if not result.exists():
            with result.with_suffix(".log").open("w") as log:
                child = [sys.executable, __file__, "--child", str(args.out), str(file)]
                subprocess.run(["timeout", str(LONGEST_SECONDS), *child], stderr=log, check=False)
        print(name_of(file), result.read_text().strip() if result.exists() else "did not end", flush=True)

    with ThreadPoolExecutor(args.jobs) as pool:
        list(pool.map(start, args.files))


if __name__ == "__main__":
    main()
