#!/usr/bin/env python3
"""Write programs at the batch that memplan calls safe on an H100, for card.py to run under the same limit.

    card_models.py MEMPLAN OUT [--limit BYTES] [NAME...]

OUT gets NAME.mlir.gz, and NAME.said.json with what `check` says of it. It needs JAX and optax, and no GPU.
"""

import argparse
import gzip
import json
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import optax

BF16, I32 = jnp.bfloat16, jnp.int32
FIRST_BATCH = 88


def array(*shape: int, dtype: Any = jnp.float32) -> Any:
    return jax.ShapeDtypeStruct(shape, dtype)


def train(loss: Callable[..., Any], weights: Any, *batch: Any) -> Any:
    optimizer = optax.adamw(1e-3)

    def step(weights: Any, moments: Any, *batch: Any) -> Any:
        value, grads = jax.value_and_grad(loss)(weights, *batch)
        updates, moments = optimizer.update(grads, moments, weights)
        return optax.apply_updates(weights, updates), moments, value

    return jax.jit(step, donate_argnums=(0, 1)).trace(weights, jax.eval_shape(optimizer.init, weights), *batch)


def infer(run: Callable[..., Any], weights: Any, batch: Any) -> Any:
    return jax.jit(lambda weights, batch: run(weights, batch)).trace(weights, batch)  # names the arguments


def norm(x: Any) -> Any:
    return jax.nn.standardize(x.astype(jnp.float32)).astype(x.dtype)


def conv(x: Any, w: Any, stride: int = 1, groups: int = 1) -> Any:
    space = "DHW"[5 - x.ndim :]
    dims = f"N{space}C", f"{space}IO", f"N{space}C"
    return jax.lax.conv_general_dilated(
        x, w.astype(x.dtype), (stride,) * len(space), "SAME", dimension_numbers=dims, feature_group_count=groups
    )


def wrong(logits: Any, labels: Any) -> Any:
    return optax.softmax_cross_entropy_with_integer_labels(logits.astype(jnp.float32), labels).mean()


def block(x: Any, w: Any, kernel: Any = "xla") -> Any:
    qkv, out, up, down = (a.astype(x.dtype) for a in w)
    q, k, v = jnp.moveaxis((norm(x) @ qkv).reshape(*x.shape[:2], 3, -1, 64), 2, 0)
    x += jax.nn.dot_product_attention(q, k, v, is_causal=True, implementation=kernel).reshape(x.shape) @ out
    return x + jax.nn.gelu(norm(x) @ up) @ down


def blocks(width: int, *layers: int) -> Any:
    return [array(*layers, width * a, width * b) for a, b in ((1, 3), (1, 1), (1, 4), (4, 1))]


def scanned_decoder(batch: int, wrap: Any = lambda f: f, length: int = 512) -> Any:
    def loss(w: Any, tokens: Any) -> Any:
        table = w[0].astype(BF16)
        x = jax.lax.scan(wrap(lambda x, layer: (block(x, layer), None)), table[tokens], w[1])[0]
        return wrong(norm(x) @ table.T, tokens)

    return train(loss, (array(16384, 768), blocks(768, 10)), array(batch, length, dtype=I32))


def unrolled_encoder(batch: int) -> Any:
    def loss(w: Any, x: Any, labels: Any) -> Any:
        for layer in w:
            x = block(x, layer)
        return wrong(x.mean(1), labels)

    return train(loss, [blocks(512)] * 6, array(batch, 200, 512, dtype=BF16), array(batch, dtype=I32))


def prefill(batch: int) -> Any:
    def run(w: Any, x: Any) -> Any:
        return jax.lax.scan(lambda x, layer: (block(x, layer), x[..., :256]), x, w)

    return infer(run, blocks(1024, 12), array(batch, 1536, 1024, dtype=BF16))


def residual(batch: int, dtype: Any = BF16) -> Any:
    def loss(w: Any, x: Any, labels: Any) -> Any:
        for down, a, b in w:
            x = conv(x, down, 2)
            x = jax.nn.relu(x + conv(jax.nn.relu(jax.nn.standardize(conv(x, a), (0, 1, 2))), b))
        return wrong(x.mean((1, 2)), labels)

    w = [[array(3, 3, i, o), array(3, 3, o, o), array(3, 3, o, o)] for i, o in ((3, 64), (64, 128), (128, 256))]
    return train(loss, w, array(batch, 192, 192, 3, dtype=dtype), array(batch, dtype=I32))


def separable(batch: int) -> Any:
    def loss(w: Any, x: Any) -> Any:
        for depthwise, up, down in w:
            x += jax.nn.gelu(norm(conv(x, depthwise, groups=96)) @ up) @ down
        return (x**2).mean()

    return train(loss, [[array(7, 7, 1, 96), array(96, 384), array(384, 96)]] * 3, array(batch, 56, 56, 96))


def volume(batch: int) -> Any:
    def loss(w: Any, x: Any) -> Any:
        skip = jax.nn.silu(conv(x, w[0]))
        low = jax.nn.silu(conv(skip, w[1], 2))
        up = jax.image.resize(low, (*skip.shape[:-1], 32), "nearest")
        return ((conv(jnp.concatenate([skip, up], -1), w[2]) - x) ** 2).mean()

    w = [array(3, 3, 3, i, o) for i, o in ((1, 16), (16, 32), (48, 1))]
    return train(loss, w, array(batch, 64, 64, 64, 1))


def upscaler(batch: int) -> Any:
    def run(w: Any, x: Any) -> Any:
        for kernel in w:
            x = jax.nn.leaky_relu(conv(x, kernel))
        return x.mean(-1)

    w = [array(k, k, i, o) for k, i, o in ((5, 3, 64), (3, 64, 64), (3, 64, 32), (3, 32, 12))]
    return infer(run, w, array(batch, 540, 960, 3))


def waveform(batch: int) -> Any:
    def loss(w: Any, x: Any) -> Any:
        y = x
        for kernel in w:
            y = jax.nn.elu(conv(y, kernel))
        return jnp.abs(jnp.fft.rfft((y - x).reshape(len(x), -1, 1024))).mean()

    return train(loss, [array(9, i, o) for i, o in ((1, 48), (48, 48), (48, 1))], array(batch, 65536, 1))


def recurrent(batch: int) -> Any:
    def loss(w: Any, x: Any) -> Any:
        def cell(h: Any, x: Any) -> Any:
            keep, new = jnp.split(jnp.concatenate([h, x], -1) @ w, 2, -1)
            h = jax.nn.sigmoid(keep) * h + jnp.tanh(new)
            return h, h

        return (jax.lax.scan(cell, jnp.zeros((batch, 768)), x.swapaxes(0, 1))[1] ** 2).mean()

    return train(loss, array(896, 1536), array(batch, 300, 128))


def experts(batch: int) -> Any:
    def loss(w: Any, x: Any) -> Any:
        for router, up, down in w:
            share, chosen = jax.lax.top_k(jax.nn.softmax(x @ router), 2)
            gates = (jax.nn.one_hot(chosen, 8) * share[..., None]).sum(-2)
            x += jnp.einsum("btef,bte,efd->btd", jax.nn.relu(jnp.einsum("btd,edf->btef", x, up)), gates, down)
        return (x**2).mean()

    return train(loss, [[array(512, 8), array(8, 512, 1024), array(8, 1024, 512)]] * 3, array(batch, 256, 512))


def clicks(batch: int) -> Any:
    def loss(w: Any, ids: Any) -> Any:
        rows = w[0][ids].sum(2)
        return jax.nn.softplus(jax.nn.relu((rows @ rows.mT).reshape(batch, -1) @ w[1]) @ w[2]).mean()

    return train(loss, [array(1_000_000, 128), array(1600, 1024), array(1024)], array(batch, 40, 12, dtype=I32))


def molecules(batch: int) -> Any:
    def energy(w: Any, where: Any, near: Any) -> Any:
        length = jnp.sqrt(((where[near] - where[:, None]) ** 2).sum(-1, keepdims=True) + 1e-6)
        basis, h = jnp.exp(-((length - jnp.linspace(0, 5, 32)) ** 2)), jnp.ones((len(where), 64))
        for radial, mix in w:
            h += jax.nn.silu((h[near] * (basis @ radial)).sum(1) @ mix)
        return h.sum()

    def loss(w: Any, where: Any, near: Any) -> Any:
        return (jax.vmap(jax.grad(energy, 1), (None, 0, 0))(w, where, near) ** 2).mean()

    return train(loss, [[array(32, 64), array(64, 64)]] * 3, array(batch, 200, 3), array(batch, 200, 24, dtype=I32))


def spectral_operator(batch: int) -> Any:
    def loss(w: Any, x: Any) -> Any:
        for modes, local in w:
            x = jax.nn.gelu(jnp.fft.irfft2(jnp.fft.rfft2(x) * modes) + jnp.einsum("bcxy,cd->bdxy", x, local))
        return (x**2).mean()

    return train(loss, [[array(32, 128, 65), array(32, 32)]] * 3, array(batch, 32, 128, 128))


def ranking(batch: int) -> Any:
    def run(items: Any, queries: Any) -> Any:
        scores = queries @ items.T
        order = jnp.argsort(-scores)
        return order[:, :100], jnp.cumsum(jnp.take_along_axis(jax.nn.softmax(scores), order, -1), -1)[:, 1000]

    return infer(run, array(200_000, 96), array(batch, 96))


def regression(batch: int) -> Any:
    def loss(scale: Any, x: Any) -> Any:
        covariance = jnp.exp(-(((x[:, :, None] - x[:, None]) * scale) ** 2).sum(-1)) + jnp.eye(512)
        root = jnp.linalg.cholesky(covariance)
        return (jax.scipy.linalg.solve_triangular(root, x, lower=True) ** 2).sum()

    return train(loss, array(4), array(batch, 512, 4))


def fluid(batch: int) -> Any:
    def loss(viscosity: Any, u: Any) -> Any:
        def step(u: Any, _: None) -> Any:
            around = sum(jnp.roll(u, shift, axis) for shift in (1, -1) for axis in (1, 2))
            return u + viscosity * (around - 4 * u) - u * (u - jnp.roll(u, 1, 1)), None

        return (jax.lax.scan(step, u, length=40)[0] ** 2).mean()

    return train(loss, array(), array(batch, 256, 256))


def dropout(batch: int) -> Any:
    def loss(w: Any, x: Any) -> Any:
        for key, matrix in zip(jax.random.split(jax.random.key(0), len(w)), w, strict=True):
            x = jax.nn.silu(norm(x) @ matrix) * jax.random.bernoulli(key, 0.9, x.shape)
        return (x**2).mean()

    return train(loss, [array(2048, 2048)] * 8, array(batch, 16, 2048))


MODELS: dict[str, Callable[[int], Any]] = {
    model.__name__.replace("_", "-"): model
    for model in (
        *(scanned_decoder, unrolled_encoder, prefill, residual, separable, volume, upscaler, waveform, recurrent),
        *(experts, clicks, molecules, spectral_operator, ranking, regression, fluid, dropout),
    )
} | {
    "checkpointed-decoder": lambda batch: scanned_decoder(batch, jax.checkpoint, 2048),
    "residual-f32": lambda batch: residual(batch, jnp.float32),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("memplan")
    parser.add_argument("out", type=Path)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--limit", help="the allocator's limit, in place of JAX's share of the card")
    args = parser.parse_intermixed_args()
    args.out.mkdir(parents=True, exist_ok=True)

    def ask(name: str, batch: int, *command: str) -> Any:
        file = args.out / f"{name}.mlir.gz"
        text = MODELS[name](batch).lower(lowering_platforms=("cuda",)).as_text(debug_info=True)
        file.write_bytes(gzip.compress(text.encode()))
        options = ["--device", "h100", "--json", *(["--memory", args.limit] if args.limit else [])]
        return json.loads(
            subprocess.run([args.memplan, *command, file, *options], stdout=subprocess.PIPE, check=False).stdout
        )

    for name in args.names or MODELS:
        safe = ask(name, FIRST_BATCH, "batch", "--axis", "batch:0")["safe_batch"]
        said = ask(name, safe, "check")
        (args.out / f"{name}.said.json").write_text(json.dumps(said))
        print(name, safe, said["verdict"], said["compiled_bytes"], flush=True)


if __name__ == "__main__":
    main()
