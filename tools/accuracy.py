#!/usr/bin/env python3
"""Write the figures of docs/accuracy.md.

    accuracy.py                                           the errors and the range; needs only Go
    accuracy.py --oracle PYTHON --time [NAME...]          also time `check` beside XLA's compile
    accuracy.py --oracle PYTHON --record DIR [NAME...]    first record testdata/hlo again
    accuracy.py --record-newest PYTHON [NAME...]          first compile the H100's programs with the newest JAX
    accuracy.py --record-tpu PYTHON [NAME...]             first compile the TPUs' programs again

PYTHON is the interpreter that oracle/setup.sh installed. With no NAME, every program of testdata/hlo is taken.
Only the marked parts of the page are written, and only those that were measured.
"""

import argparse
import json
import os
import platform
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CORPUS, PAGE, ORACLE = ROOT / "testdata" / "hlo", ROOT / "docs" / "accuracy.md", ROOT / "tools" / "oracle"
TRUTHS = {"h100": CORPUS / "truth.json", "v5e": CORPUS / "truth-v5e.json"}
JOBS = ROOT / "testdata" / "tpu" / "truth.json"
BEFORE, AFTER = "{}.hlo.gz", {"h100": "{}.after.hlo.gz", "v5e": "v5e/{}.after.hlo.gz"}
LARGEST_AFTER = 50_000  # bytes of gzipped optimized HLO worth keeping for a new program
NOTABLE = 0.02  # an error that the page lists by name
CHECK_RUNS = 9
NEWEST = "newest_total_bytes"


@dataclass
class Score:
    """One estimate. The figures are shares of the compiler's total."""

    name: str
    error: float
    low: float
    high: float

    @property
    def held(self) -> bool:
        return self.low <= 0 <= self.high


def output(command: list, allowed: tuple[int, ...] = (0,)) -> str:
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    if done.returncode not in allowed:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{done.stderr[-2000:]}")
    return done.stdout


def located(program: str) -> str:
    return os.path.abspath(shutil.which(program) or program)


def check(binary: Path, file: Path, device: str, truth: dict, *flags: str) -> str:
    return output([binary, "check", file, "--device", device, "--partitions", str(truth["devices"]), *flags], (0, 1))


def score(binary: Path, device: str, pattern: str, truths: dict[str, dict]) -> list[Score]:
    scores = []
    for name, truth in truths.items():
        if (file := CORPUS / pattern.format(name)).exists():
            got = json.loads(check(binary, file, unlimited(binary, device), truth, "--json"))
            scores.append(scored(name, got, truth))
    return scores


def unlimited(binary: Path, device: str) -> str:
    """The H100's truths were recorded with no limit on memory, so nothing was rematerialized."""
    if device != "h100":
        return device
    (file := binary.with_name("unlimited.json")).write_text(
        json.dumps({"schema": 1, "like": device, "usable": 1 << 42})
    )
    return str(file)


def scored(name: str, got: dict, truth: dict) -> Score:
    total = truth["total_bytes"]  # it leaves out constants
    keys = "compiled_bytes", "low_bytes", "high_bytes"
    return Score(name, *((got[key] - got["constant_bytes"]) / total - 1 for key in keys))


def score_jobs(binary: Path) -> list[Score]:
    scores = []
    for name, truth in json.loads(JOBS.read_text()).items():
        words = [binary, "check", ROOT / "testdata" / truth["file"], "--device", truth["slice"], "--json"]
        scores.append(scored(name, json.loads(output(words, (0, 1))), truth))
    return scores


def table(*rows: list) -> str:
    lines = ["| " + " | ".join(map(str, row)) + " |" for row in rows]
    return "\n".join([lines[0], "|---" * len(rows[0]) + "|", *lines[1:]])


def errors_part(binary: Path) -> str:
    summary, notable = [], []
    for device, path in TRUTHS.items():
        if not path.exists():
            continue
        truths = json.loads(path.read_text())
        single = {name: truth for name, truth in truths.items() if truth["devices"] == 1}
        sharded = {name: truth for name, truth in truths.items() if name not in single}
        groups = {
            "predicted, one device": score(binary, device, BEFORE, single),
            "predicted, sharded": score(binary, device, BEFORE, sharded),
            "scheduled": score(binary, device, AFTER[device], truths),
        }
        rows = [(device, basis, scores) for basis, scores in groups.items() if scores]
        if device == "h100":
            newest = {name: t | {"total_bytes": t[NEWEST]} for name, t in truths.items() if NEWEST in t}
            rows.append((device, "predicted, newest JAX", score(binary, device, BEFORE, newest)))
        if device == "v5e":
            rows.append(("v4 to v7x", "predicted, real jobs", score_jobs(binary)))
        for label, basis, scores in rows:
            sizes = sorted(abs(s.error) for s in scores)
            figures = (
                statistics.median(sizes),
                sizes[(9 * len(sizes) - 1) // 10],
                sizes[-1],
                max(0, *(-s.error for s in scores)),
            )
            held, width = sum(s.held for s in scores), statistics.median(s.high - s.low for s in scores)
            summary.append([label, basis, len(scores), *(f"{x:.2%}" for x in figures), held, f"{width:.1%}"])
            notable += [
                [label, basis, f"`{s.name}`", f"{s.error:+.1%}", f"{s.low:+.1%} to {s.high:+.1%}"]
                for s in sorted(scores, key=lambda s: -abs(s.error))
                if abs(s.error) > NOTABLE and not s.held
            ]
    heads = [
        "Device",
        "Basis",
        "Programs",
        "Median",
        "90th percentile",
        "Worst",
        "Worst too low",
        "In range",
        "Median width",
    ]
    return "\n\n".join(
        [
            table(heads, *summary),
            f"These are outside their range, and off by over {NOTABLE:.0%}.",
            table(["Device", "Basis", "Program", "Error", "Range"], *notable),
        ]
    )


def timing_part(binary: Path, python: str, truths: dict[str, dict]) -> str:
    rows, ratios, slow = [], [], []
    for name, truth in truths.items():
        file = CORPUS / BEFORE.format(name)
        compiled = json.loads(output([python, ORACLE / "oracle.py", file]))
        runs = []
        for _ in range(CHECK_RUNS):
            start = time.perf_counter()
            check(binary, file, "h100", truth)
            runs.append(time.perf_counter() - start)
        theirs, ours = compiled["compile_seconds"], statistics.median(runs)
        ratios.append(theirs / ours)
        slow += ratios[-1:] if theirs > 2 else []
        rows.append([f"`{name}`", f"{theirs:.2f} s", f"{1000 * ours:.0f} ms", f"{ratios[-1]:.0f}"])
        print(*rows[-1], flush=True)
    verdict = f"`check` is {statistics.median(ratios):.0f} times faster in the median of these {len(rows)} programs"
    if slow:
        verdict += f", and at least {min(slow):.0f} times on each that takes XLA over two seconds"
    machine = f"The machine had {os.cpu_count()} cores of {processor()}, and ran JAX {compiled['jax']}."
    return f"{verdict}.\n{machine}\n\n" + table(["Program", "XLA", "`check`", "Ratio"], *rows)


def processor() -> str:
    info = Path("/proc/cpuinfo")
    model = re.search(r"^model name\s*: (.+)$", info.read_text(), re.M) if info.exists() else None
    return model[1] if model else platform.machine()


def record(python: str, folder: Path, names: list[str]) -> None:
    """Records into folder what it lacks, so that a broken run can go on, and copies the results to testdata."""
    for script in "models.py", "more_models.py", "sharded_models.py":
        known = output([python, ORACLE / script, "--list"]).split()
        if missing := [n for n in names if n in known and not (folder / n / "truth.json").exists()]:
            subprocess.run([python, ORACLE / script, folder, *missing], check=True)
    if failed := [n for n in names if not (folder / n / "truth.json").exists()]:
        sys.exit(f"not recorded: {', '.join(failed)}. Each needs a case in one of the models scripts that compiles.")
    truths = json.loads(TRUTHS["h100"].read_text())
    for name in names:
        after, kept = folder / name / "after.hlo.gz", CORPUS / AFTER["h100"].format(name)
        if kept.exists() or name not in truths and after.stat().st_size <= LARGEST_AFTER:
            shutil.copyfile(after, kept)
        shutil.copyfile(folder / name / "before.hlo.gz", CORPUS / BEFORE.format(name))
        truths[name] = json.loads((folder / name / "truth.json").read_text())
    write_truths(TRUTHS["h100"], truths)


def record_newest(python: str, names: list[str]) -> None:
    truths = json.loads(TRUTHS["h100"].read_text())
    for name in (n for n in names if n in truths):
        got = json.loads(output([python, ORACLE / "oracle.py", CORPUS / BEFORE.format(name)]))
        truths[name][NEWEST] = got["total_bytes"]
        write_truths(TRUTHS["h100"], truths)


def record_tpu(python: str, names: list[str]) -> None:
    """Compiles again those of the programs that have a truth for the v5e."""
    truths = json.loads(TRUTHS["v5e"].read_text())
    for name in (n for n in names if n in truths):
        kept = CORPUS / AFTER["v5e"].format(name)
        flags = ["--device", "v5e"]
        flags += ["--after", str(kept)] if kept.exists() else []
        truths[name] |= json.loads(output([python, ORACLE / "oracle.py", CORPUS / BEFORE.format(name), *flags]))
        write_truths(TRUTHS["v5e"], truths)
        print(name, truths[name], flush=True)


def record_jobs(python: str, names: list[str]) -> None:
    truths = json.loads(JOBS.read_text())
    for name, truth in truths.items():
        if names and name not in names:
            continue
        flags = ["--device", truth["slice"]]
        flags += ["--after", str(kept)] if (kept := JOBS.with_name(f"{name}.after.hlo.gz")).exists() else []
        got = json.loads(output([python, ORACLE / "oracle.py", ROOT / "testdata" / truth["file"], *flags]))
        truth |= {key: got[key] for key in ("total_bytes", "fits", "jax")} | {"assign_seconds": got["compile_seconds"]}
        write_truths(JOBS, truths)
        print(name, truth, flush=True)


def write_truths(file: Path, truths: dict[str, dict]) -> None:
    lines = (f' "{name}": {json.dumps(truths[name])}' for name in sorted(truths))
    file.write_text("{\n" + ",\n".join(lines) + "\n}\n")


def write_part(name: str, text: str) -> None:
    opening, closing = f"<!-- {name} -->\n", f"<!-- end of {name} -->\n"
    page = PAGE.read_text()
    if opening not in page or closing not in page:
        sys.exit(f"{PAGE} has lost the marks {opening.strip()} and {closing.strip()}; put them back")
    PAGE.write_text(page[: page.index(opening)] + f"{opening}\n{text}\n\n" + page[page.index(closing) :])
    print(text)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", help="the programs to time or record")
    parser.add_argument("--oracle", metavar="PYTHON", help="the Python that has the GPU compiler")
    parser.add_argument("--time", action="store_true", help="time check beside XLA's compile")
    parser.add_argument("--record", type=Path, metavar="DIR", help="record the programs, by way of this folder")
    parser.add_argument("--record-newest", metavar="PYTHON", help="renew the H100's totals from the newest JAX")
    parser.add_argument("--record-tpu", metavar="PYTHON", help="renew the TPUs' truths, with that compiler's Python")
    args = parser.parse_args()
    if (args.time or args.record) and not args.oracle:
        parser.error("--time and --record need --oracle")
    if args.names and not (args.time or args.record or args.record_newest or args.record_tpu):
        parser.error("names go with --time or --record; the errors are always of every program")
    for python in args.oracle, args.record_newest, args.record_tpu:
        if python and not shutil.which(python):
            parser.error(f"{python} is not a program; tools/oracle/setup.sh installs it")
    names = args.names or list(json.loads(TRUTHS["h100"].read_text()))
    if args.record:
        record(located(args.oracle), args.record.resolve(), names)
    truths = json.loads(TRUTHS["h100"].read_text())
    if unknown := [name for name in names if name not in truths | json.loads(JOBS.read_text())]:
        parser.error(f"not in testdata: {', '.join(unknown)}")
    if args.record_newest:
        record_newest(located(args.record_newest), names)
    if args.record_tpu:
        record_tpu(located(args.record_tpu), names)
        record_jobs(located(args.record_tpu), args.names)
    with tempfile.TemporaryDirectory() as scratch:
        binary = Path(scratch) / "memplan"
        output(["go", "build", "-o", binary, "./cmd/memplan"])
        write_part("errors", errors_part(binary))
        if args.time:
            write_part("timing", timing_part(binary, located(args.oracle), {name: truths[name] for name in names}))


if __name__ == "__main__":
    main()
