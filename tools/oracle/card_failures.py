#!/usr/bin/env python3
"""Run out of memory on a real GPU, in ways whose cause is known, and keep what is printed.

    card_failures.py OUT [NAME...]

OUT gets NAME.log. It needs JAX with a CUDA plugin, PyTorch and CuPy.
The cases run one at a time, since most fill the card.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

JAX = "import jax, jax.numpy as jnp\n"
TORCH = "import torch\n"
SCANNED = """
def loss(weights, x):
    return jax.lax.scan(lambda x, w: (jnp.tanh(x @ w), None), x, weights)[0].sum()
"""
TRAIN = "jax.jit(jax.grad(loss))(jnp.ones((40, 1024, 1024)), jnp.ones((PART // 1024, 1024))).block_until_ready()"
# Holds all but a few GiB of the card, as a forgotten notebook does, while the case runs.
NEIGHBOUR = """
import subprocess, sys
hold = "import cupy, sys; a = cupy.empty(cupy.cuda.Device().mem_info[0] - ({} << 20), 'b'); print(flush=True); input()"
other = subprocess.Popen([sys.executable, "-c", hold], stdin=-1, stdout=-1, stderr=-3)
other.stdout.readline()
"""

# Each case is its environment and its script, in which PART f32 numbers fill an 80th of the card.
CASES: dict[str, tuple[dict[str, str], str]] = {
    "jax-temporaries": ({}, JAX + SCANNED + TRAIN),
    "jax-one-array": ({}, JAX + "jnp.ones((70, PART)).block_until_ready()"),
    "jax-undonated": (
        {},
        JAX + "jax.jit(lambda s: [x + 1 for x in s])([jnp.ones(PART) for _ in range(35)])[0].item(0)",
    ),
    "jax-kept": ({}, JAX + "kept = [jnp.full(PART // 2, i, 'f').block_until_ready() for i in range(200)]"),
    "jax-fragmented": (
        {},
        JAX + "kept = [jnp.full(PART, i, 'f') for i in range(56)][::2]\njnp.ones(8 * PART).block_until_ready()",
    ),
    "jax-autotuner": (
        {},
        JAX + "a = jax.ShapeDtypeStruct((180_000, 256), 'f')\njax.jit(lambda a: (a @ a.T).max(0)).lower(a).compile()",
    ),
    "jax-convolution": (
        {"XLA_CLIENT_MEM_FRACTION": "0.03"},
        JAX
        + "x, k = jnp.ones((128, 64, 256, 256)), jnp.ones((64, 64, 3, 3))\njax.lax.conv(x, k, (1, 1), 'SAME').sum()",
    ),
    "jax-async": ({"XLA_PYTHON_CLIENT_ALLOCATOR": "cuda_async"}, JAX + SCANNED + TRAIN.replace("40", "90")),
    "jax-platform": ({"XLA_PYTHON_CLIENT_ALLOCATOR": "platform"}, JAX + SCANNED + TRAIN.replace("40", "90")),
    "jax-growing": ({"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}, JAX + SCANNED + TRAIN),
    "jax-neighbour": ({}, NEIGHBOUR.format(6000) + JAX + "jnp.ones(8 * PART).block_until_ready()"),
    "jax-no-context": ({}, NEIGHBOUR.format(100) + JAX + "print(jnp.ones(8).devices())"),
    "jax-outside-pool": (
        {"XLA_CLIENT_MEM_FRACTION": "0.993"},
        JAX + "x = jnp.ones((8, 64, 64, 64))\nprint(jax.lax.conv(x, x[:, :, :3, :3], (1, 1), 'SAME').sum())\n"
        "print(jnp.linalg.cholesky(jnp.eye(512)).sum(), jnp.fft.fft(x).sum())",
    ),
    "jax-pinned": (
        {"XLA_PJRT_GPU_HOST_MEMORY_LIMIT_GB": "2"},
        JAX + "host = jax.sharding.SingleDeviceSharding(jax.devices()[0], memory_kind='pinned_host')\n"
        "jax.device_put(jnp.ones(4 * PART), host).block_until_ready()",
    ),
    "jax-beside-torch": ({}, JAX + "jnp.ones(8)\n" + TORCH + "torch.ones(30 * PART, device='cuda')"),
    "torch-activations": (
        {},
        TORCH + "x = torch.ones(PART // 1024, 1024, device='cuda')\n"
        "for _ in range(100):\n    x = torch.nn.Linear(1024, 1024, device='cuda')(x).tanh()",
    ),
    "torch-one-array": ({}, TORCH + "q = torch.ones(16, 60_000, 64, device='cuda')\nq @ q.mT"),
    "torch-fragmented": (
        {},
        TORCH + "small = []\nfor _ in range(9):\n    torch.empty(8 * PART, device='cuda')\n"
        "    small.append(torch.empty(PART, device='cuda'))\n    small.append(torch.empty(7 * PART, device='cuda'))\n"
        "del small[1::2]\ntorch.empty(12 * PART, device='cuda')",
    ),
    "torch-cap": ({}, TORCH + "torch.cuda.set_per_process_memory_fraction(0.1)\ntorch.ones(10 * PART, device='cuda')"),
    "torch-async": (
        {"PYTORCH_ALLOC_CONF": "backend:cudaMallocAsync"},
        TORCH + "kept = [torch.ones(PART, device='cuda') for _ in range(100)]",
    ),
    "torch-neighbour": ({}, NEIGHBOUR.format(6000) + TORCH + "torch.ones(8 * PART, device='cuda')"),
    "torch-no-context": ({}, NEIGHBOUR.format(100) + TORCH + "torch.ones(8, device='cuda')"),
    "torch-cublas": (
        {},
        TORCH + "a = torch.ones(64, 64, device='cuda')\n"
        "kept = torch.empty(torch.cuda.mem_get_info()[0] - (12 << 20), dtype=torch.int8, device='cuda')\na @ a",
    ),
    "cupy-kept": ({}, "import cupy\nkept = [cupy.empty(PART, 'f') for _ in range(100)]"),
    "cupy-one-array": ({}, "import cupy\ncupy.empty((250_000, 250_000), 'f')"),
    "cupy-cap": ({"CUPY_GPU_MEMORY_LIMIT": "10%"}, "import cupy\nkept = [cupy.empty(PART, 'f') for _ in range(20)]"),
}


def main(out: Path, names: list[str]) -> None:
    out.mkdir(parents=True, exist_ok=True)
    ask = ["nvidia-smi", "--query-gpu=memory.total", "--format=csv,noheader,nounits", "--id=0"]
    part = int(subprocess.check_output(ask)) // 80 << 18
    for name in names or CASES:
        environment, source = CASES[name]
        with tempfile.TemporaryDirectory() as folder, (out / f"{name}.log").open("w") as log:
            Path(folder, "train.py").write_text(f"PART = {part}\n{source}\n")
            command = ["timeout", "40", sys.executable, "train.py"]
            done = subprocess.run(command, cwd=folder, env=os.environ | environment, stdout=log, stderr=log)
        print(name, "ended with", done.returncode, flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
