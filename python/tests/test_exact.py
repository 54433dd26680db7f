"""These run the real compiler, with no chip: the TPU's if it is installed, or else the GPU's."""

import json
import os
import signal
import subprocess
import sys
import time
from functools import reduce
from importlib.util import find_spec
from pathlib import Path

import jax
import jax.numpy as jnp
import pytest

import memplan
from memplan._binary import BINARY

MIB = 1 << 20
ON_TPU = find_spec("libtpu") is not None
DEVICE, PLATFORM, COMPILER = ("v5e", "tpu", "libtpu") if ON_TPU else ("h100", "cuda", "jaxlib")
pytestmark = pytest.mark.skipif(not ON_TPU and not find_spec("jax_cuda12_plugin"), reason="no compiler is installed")


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    """Gives the folder for temporary files, and keeps the cache out of the user's."""
    (tmp_path / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "tmp"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "tmp"


def step(w, x):
    return w - jax.grad(lambda w: jnp.tanh(jnp.tanh(x @ w) @ w).sum())(w)


def shapes(batch):
    return jax.ShapeDtypeStruct((4096, 4096), "float32"), jax.ShapeDtypeStruct((batch, 4096), "float32")


def compilers(scratch):
    """The processes that were given this test's scratch folder."""
    found = []
    for line in Path("/proc").glob("[0-9]*/cmdline"):
        try:
            if str(scratch).encode() in line.read_bytes():
                found.append(int(line.parent.name))
        except OSError:
            continue
    return sorted(found)


def wait_until(condition):
    for _ in range(3000):
        if condition():
            return
        time.sleep(0.02)
    pytest.fail("it never happened")


def test_the_figure_is_the_whole_compiles_and_is_cached(tmp_path, scratch):
    result = memplan.check(step, *shapes(65536), device=DEVICE, exact=True)
    assert (result.basis, result.verdict) == ("assigned", "fits")
    assert COMPILER in result.compiler and result.predicted_bytes
    assert any("test_exact.py" in buffer.source for buffer in result.buffers)
    whole = subprocess.run([sys.executable, __file__], capture_output=True, text=True, check=True).stdout
    assert result.peak_bytes == pytest.approx(int(whole), rel=1e-3)
    assert not list(scratch.glob("memplan-*"))

    options = {"device": DEVICE, "exact": True, "timeout": "1ms"}
    lowered = jax.jit(step).trace(*shapes(65536)).lower(lowering_platforms=(PLATFORM,))
    first = memplan.check(lowered, device=DEVICE, exact=True)
    assert memplan.check(lowered, **options).json == first.json
    for entry in (tmp_path / "cache" / "memplan").iterdir():
        entry.write_bytes(entry.read_bytes()[:-20])
    with pytest.raises(memplan.Error, match="longer --timeout"):
        memplan.check(lowered, **options)


def test_a_program_that_does_not_fit_gets_its_buffers():
    result = memplan.check(step, *shapes(1 << 20), device=DEVICE, exact=True, memory="8GiB")
    assert (result.fits, result.verdict) == (False, "does-not-fit")
    assert sum(buffer.bytes for buffer in result.buffers) + result.unused_bytes == result.peak_bytes > 16 << 30


def test_the_largest_batch_is_proved():
    found = memplan.max_batch(step, *shapes(1000), device=DEVICE, exact=True)
    proved = {row.batch: not row.over for row in found.table if row.exact}
    assert proved[found.max_batch] and not proved[found.max_batch + 1]


@pytest.mark.parametrize("form", ["hlo", "stablehlo"])
def test_a_plan_is_proved_and_written_as_a_program_that_compiles(form, tmp_path):
    def deep(w, x):
        return jax.grad(lambda w: reduce(lambda x, _: jnp.tanh(x @ w), range(8), x).sum())(w)

    path = tmp_path / "plan.txt"
    before = memplan.check(deep, *shapes(65536), device=DEVICE, exact=True)
    options = {"device": DEVICE, "exact": True, "memory": str(before.peak_bytes * 9 // 10)}
    plan = memplan.fit(deep, *shapes(65536), only=["remat"], output=path, format=form, **options)
    assert plan.fits and plan.compiler == before.compiler
    assert memplan.check(path, **options).peak_bytes == plan.peak_bytes < before.peak_bytes


def test_hlo_with_a_copy_compiles(tmp_path):
    path = tmp_path / "step.hlo"
    path.write_text("HloModule m\nENTRY main {\n x = f32[1024,1024] parameter(0)\n ROOT y = f32[1024,1024] copy(x)\n}")
    assert memplan.check(path, device=DEVICE, exact=True).output_bytes == 4 * MIB


def test_the_users_flags_apply_and_are_named(monkeypatch):
    variable = "LIBTPU_INIT_ARGS" if ON_TPU else "XLA_FLAGS"
    flag = "xla_tpu_scoped_vmem_limit_kib=32768" if ON_TPU else "xla_gpu_enable_triton_gemm=false"
    monkeypatch.setenv(variable, f"--{flag}")
    assert flag in memplan.check(step, *shapes(256), device=DEVICE, exact=True).compiler
    monkeypatch.setenv(variable, "--no_such_flag=1")
    with pytest.raises(memplan.Error, match="no_such_flag"):
        memplan.check(step, *shapes(256), device=DEVICE, exact=True)


def test_state_on_the_host_is_not_the_devices():
    host = jax.NamedSharding(jax.make_mesh((1,), ("x",)), jax.P(), memory_kind="pinned_host")

    def row(state):
        return jax.device_put(state[0], jax.memory.Space.Device) * 2

    result = memplan.check(row, jax.ShapeDtypeStruct((64, 2048, 1024), "float32", sharding=host), device="v5e")
    assert result.peak_bytes < 64 * MIB and result.spaces["host"] >= 512 * MIB


@pytest.mark.parametrize("victim", ["interrupt", "kill", "crash"])
def test_nothing_is_left_behind(victim, repository, scratch):
    job, device = ("moe30b-v5p64-experts8.mlir.gz", "v5p") if ON_TPU else ("bert-b32.hlo.gz", DEVICE)
    file = repository / "testdata/hlo" / job
    line = [BINARY, "check", file, "--device", device, "--exact", "--python", sys.executable]
    process = subprocess.Popen(line, stderr=subprocess.PIPE, text=True, start_new_session=True)
    wait_until(lambda: list(scratch.glob("*/module_*")))
    if victim == "crash":
        os.kill(compilers(scratch)[-1], signal.SIGKILL)
    else:
        os.killpg(process.pid, signal.SIGINT if victim == "interrupt" else signal.SIGKILL)
    said = process.communicate()[1]
    assert process.returncode == {"interrupt": 130, "kill": -9, "crash": 2}[victim]
    assert victim != "crash" or "ran out of memory" in said
    wait_until(lambda: not compilers(scratch) and not list(scratch.iterdir()))


if __name__ == "__main__":  # the whole compile, which must not load libtpu into the tests' own process
    sys.path.append(str(Path(__file__).parents[2] / "internal" / "exact"))
    import compiler

    compiler.isolate()
    target = subprocess.check_output([BINARY, "devices", "--device", DEVICE, "--target", "1"])
    device = jax.NamedSharding(jax.sharding.Mesh(compiler.devices(json.loads(target)), "x"), jax.P())
    stats = jax.jit(step, in_shardings=device).lower(*shapes(65536)).compile().memory_analysis()
    print(stats.argument_size_in_bytes + stats.output_size_in_bytes + stats.temp_size_in_bytes)
