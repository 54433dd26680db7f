"""Tracing for a chip that is absent, and at other batches than the arguments'."""

import tomllib
from functools import partial
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import pytest
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu
from jax.sharding import AbstractMesh, AxisType, NamedSharding
from jax.sharding import PartitionSpec as P

import memplan
from memplan._jax_version import OLDEST

MESH = AbstractMesh((4,), ("data",), (AxisType.Auto,))
SMALL = {"device": "h100", "memory": "512MiB"}


def f32(*shape: int, sharding: Any = None) -> Any:
    return jax.ShapeDtypeStruct(shape, "float32", sharding=sharding)


W = f32(256, 1024)


@pytest.mark.parametrize("device", ["v5e", "h100"])
@pytest.mark.parametrize("sharding", [None, NamedSharding(MESH, P("data"))])
def test_debug_print(device: str, sharding: Any) -> None:
    def step(w: Any, x: Any) -> Any:
        jax.debug.print("sum {}", x.sum(), ordered=sharding is None)
        return jnp.tanh(x @ w)

    x = f32(512, 256, sharding=sharding)
    quiet = memplan.check(lambda w, x: jnp.tanh(x @ w), W, x, device=device)
    assert memplan.check(step, W, x, device=device).peak_bytes == pytest.approx(quiet.peak_bytes, rel=0.02)
    assert memplan.check(step, W, x, device=device, batch=1024).output_bytes == pytest.approx(
        2 * quiet.output_bytes, rel=0.01
    )


@pytest.mark.parametrize("sharded", [False, True])
def test_a_kernel_sees_the_named_chip(sharded: bool) -> None:
    seen = []

    def double(x_ref: Any, out_ref: Any) -> None:
        out_ref[...] = 2 * x_ref[...]

    def kernel(x: Any) -> Any:
        if jax.default_backend() != "tpu":
            return 3 * x
        seen.append(pltpu.get_tpu_info().generation)
        return pl.pallas_call(double, jax.ShapeDtypeStruct(x.shape, x.dtype))(x)

    step = jax.jit(
        jax.shard_map(kernel, mesh=MESH, in_specs=P("data"), out_specs=P("data"), check_vma=False)
        if sharded
        else kernel
    )
    x = f32(512, 128, sharding=NamedSharding(MESH, P("data")) if sharded else None)
    assert all(memplan.check(step, x, device=device) for device in ("v5e", "v6e-4", "v4"))
    assert seen == [5, 6, 4]
    assert "pallas_call" not in str(step.trace(x).jaxpr)


def test_a_triton_kernel() -> None:
    triton = pytest.importorskip("jax.experimental.pallas.triton", reason="JAX 0.12.2 has none")

    def double(x_ref: Any, out_ref: Any) -> None:
        assert jax.default_backend() == "gpu"
        out_ref[...] = 2 * x_ref[...]

    kernel = pl.pallas_call(double, f32(128, 128), compiler_params=triton.CompilerParams())
    assert memplan.check(lambda x: kernel(x), f32(128, 128), device="a100-80gb").peak_bytes == 2 * 128 * 128 * 4


def test_code_that_asks_for_real_devices_is_named() -> None:
    with pytest.warns(UserWarning, match="not the TPU v5 lite") as heard:
        memplan.check(lambda x: x + (jax.devices()[0].platform == "tpu"), W, device="v5e")
    assert heard[0].filename == __file__


def test_tokamax_takes_its_tpu_kernel() -> None:
    tokamax = pytest.importorskip("tokamax")
    q = jax.ShapeDtypeStruct((2, 4096, 8, 128), "bfloat16")
    chosen, plain = (
        memplan.check(partial(tokamax.dot_product_attention, implementation=i), q, q, q, device="v6e")
        for i in ("mosaic", "xla")
    )
    assert chosen.temp_bytes < plain.temp_bytes / 4


def errors(w: Any, x: Any, y: Any) -> Any:
    return jnp.squeeze(jnp.tanh(x @ w["w"] + w["bias"]) - y[:, None])


def errors_arguments(batch: int) -> tuple[Any, ...]:
    return {"w": W, "bias": f32(1, 1024)}, f32(batch, 256), f32(batch)


def widened(factor: Any) -> Any:
    return lambda w, x: jnp.tile(jnp.tanh(x @ w), (1, factor(len(x))))


def opaque(w: Any, x: Any) -> Any:
    """Nothing in the program ties the call's result to the batch."""
    assert len(x) % 16 == 0, "the kernel takes whole blocks"
    return jax.ffi.ffi_call("opaque", f32(3 * len(x) + 5, 1024))(x @ w)


def assert_largest(found: memplan.Batches, step: Any, args: Any, spacing: int = 1) -> None:
    at, above = (memplan.check(step, *args(n), **SMALL) for n in (found.max_batch, found.max_batch + spacing))
    assert at.fits and not above.fits and found.peak_bytes == at.compiled_bytes
    assert 0 < found.recommended_batch <= found.safe_batch <= found.max_batch
    assert memplan.check(step, *args(found.safe_batch), **SMALL).high_bytes <= found.capacity_bytes
    assert f"is {found.max_batch:,}," in str(found)


@pytest.mark.parametrize("axis", [None, "x:0"])
def test_a_batch_of_one(axis: str | None) -> None:
    wanted = memplan.check(errors, *errors_arguments(48), device="v5e")
    got = memplan.check(errors, *errors_arguments(1), device="v5e", batch=48, axis=axis)
    assert got.buffers == wanted.buffers
    found = memplan.max_batch(errors, *errors_arguments(1), axis=axis, **SMALL)
    assert found.batch == 1
    assert_largest(found, errors, errors_arguments)


@pytest.mark.parametrize(("small", "large"), [(1, 4), (4, 1)])
def test_a_branch_on_the_batch(small: int, large: int) -> None:
    step = widened(lambda n: large if n > 100 else small)
    assert memplan.check(step, W, f32(8, 256), device="h100", batch=200).output_bytes == 200 * large * 4096
    found = memplan.max_batch(step, W, f32(8, 256), **SMALL)
    assert "from a trace" in found.warnings[-1]
    assert_largest(found, step, lambda n: (W, f32(n, 256)))


def test_an_answer_that_tracing_confirms_stands() -> None:
    step, x = jax.jit(widened(lambda _: 2)), f32(8, 256)
    assert memplan.max_batch(step, W, x, **SMALL).json == memplan.max_batch(step.trace(W, x), **SMALL).json


def test_an_unknown_kernel() -> None:
    x = f32(32, 256)
    with pytest.raises(memplan.Error):
        memplan.max_batch(jax.jit(opaque).trace(W, x), **SMALL)
    assert memplan.check(opaque, W, x, device="h100", batch=64).output_bytes == 197 * 4096
    assert_largest(memplan.max_batch(opaque, W, x, **SMALL), opaque, lambda n: (W, f32(n, 256)), spacing=16)


def test_a_function_of_one_batch_is_resized() -> None:
    def step(w: Any, x: Any) -> Any:
        return jnp.tanh(x.reshape(8, 256) @ w)

    with pytest.warns(UserWarning, match="resized instead.*at 24 the function raises TypeError"):
        assert memplan.check(step, W, f32(8, 256), device="h100", batch=24).output_bytes == 24 * 4096
    assert "resizing alone" in memplan.max_batch(step, W, f32(8, 256), **SMALL).warnings[-1]


def test_the_supported_versions(repository: Path, monkeypatch: Any) -> None:
    project = tomllib.loads((repository / "python/pyproject.toml").read_text())["project"]
    assert project["optional-dependencies"]["jax"] == [f"jax>={OLDEST}"]
    assert f"JAX {OLDEST} and later" in (repository / "docs/python.md").read_text()
    assert f"$pinned_jax=={OLDEST}" in (repository / ".ci/python").read_text()
    monkeypatch.setattr(jax, "__version__", "0.9.11")
    with pytest.raises(memplan.Error, match=f"supports JAX {OLDEST} and later, and this is 0.9.11"):
        memplan.check(jnp.sin, W, device="v5e")


def test_private_interfaces_are_in_one_file() -> None:
    users = [path.name for path in Path(memplan.__file__).parent.glob("*.py") if "jax._src" in path.read_text()]
    assert users == ["_jax_internals.py"]
