"""Tries the mutants that cargo-mutants lists, from one build and not one build each.

Usage: mutate.py [PATTERN...]. It takes the mutants whose names match, pattern by pattern.

In a copy of the sources under target/mutants, each function's body becomes a `match` with an arm
for each of its mutants, and an environment variable picks the arm. A mutant then meets only the
tests that reach its function. One that was caught is not tried again until its function changes.
"""

import hashlib
import json
import os
import re
import resource
import signal
import subprocess
import sys
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

REPOSITORY = Path(__file__).resolve().parent.parent
OUTPUT = REPOSITORY / "target/mutants"
TREE = OUTPUT / "tree"
LIBRARY = "crates/capcard/src/"

# No test with a real handler may run behind a broken gate.
TESTS = re.compile(
    r"reach::|json::|schema::|stores::suite::memory|providers::(responses|memory|traced)"
    r"|gate::(?!api|command|layers|manual)|hostile::(?!limits::cards)"
)
# The CPU time after which a mutant has survived, though slower tests may reach it too.
SECONDS = float(os.environ.get("CAPCARD_MUTANT_SECONDS", "inf"))

SWITCH = """
/// Which arm to take in the function whose mutants are `first..=last`.
fn mutant(first: usize, last: usize) -> usize {
    use std::sync::{LazyLock, Once};
    static CHOSEN: LazyLock<usize> =
        LazyLock::new(|| std::env::var("MUTANT").map_or(0, |it| it.parse().unwrap()));
    static REACHED: [Once; 10_000] = [const { Once::new() }; 10_000];
    let chosen = *CHOSEN;
    if chosen == 0 && let Some(reached) = REACHED.get(first) {
        reached.call_once(|| if let Ok(folder) = std::env::var("MUTANTS_REACHED") {
            std::fs::write(format!("{folder}/{first}"), "").unwrap();
        });
    }
    if first <= chosen && chosen <= last { chosen } else { 0 }
}
"""


@dataclass(frozen=True)
class Mutant:
    number: int
    name: str
    file: str
    # Where the original body is; `None` outside a function that can hold a switch.
    place: tuple[int, int] | None
    body: str
    # The same for as long as its function is.
    key: str


@dataclass(frozen=True)
class Test:
    seconds: float
    program: str
    name: str


def cargo(*arguments: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        ["cargo", *arguments], cwd=TREE, stdout=subprocess.PIPE, text=True, check=False
    )


def write(path: Path, content: bytes) -> None:
    """Leaves an equal file alone, so that cargo does not rebuild it."""
    if not path.exists() or path.read_bytes() != content:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)


def read_sources() -> dict[str, bytes]:
    listing = ["git", "ls-files", "--cached", "--others", "--exclude-standard"]
    names = subprocess.check_output(listing, cwd=REPOSITORY, text=True).splitlines()
    return {it: (REPOSITORY / it).read_bytes() for it in names if (REPOSITORY / it).is_file()}


def offsets(text: str, span: Any) -> tuple[int, int]:
    lines = text.split("\n")
    start, end = (
        sum(len(line) + 1 for line in lines[: at["line"] - 1]) + at["column"] - 1
        for at in (span["start"], span["end"])
    )
    return start, end


def list_mutants(sources: dict[str, bytes]) -> list[Mutant]:
    # cargo-mutants passes over functions named `new`, and some of those decide.
    folder = OUTPUT / "listed"
    for name, content in sources.items():
        write(folder / name, content.replace(b"fn new(", b"fn NEW("))
    listed = json.loads(
        subprocess.check_output(["cargo", "mutants", "--list", "--json"], cwd=folder)
    )
    functions = defaultdict(set)
    for it in listed:
        if it["function"]:
            functions[it["file"]].add(offsets(sources[it["file"]].decode(), it["function"]["span"]))
    mutants = []
    for number, it in enumerate(listed, 1):
        file, text = it["file"], sources[it["file"]].decode()
        start, end = offsets(text, it["span"])
        place, body = None, ""
        if around := [span for span in functions[file] if span[0] <= start < span[1]]:
            top, bottom = min(around)
            top = text.rfind("\n", 0, top) + 1
            # rustfmt ends a signature with a line that ends in its brace.
            signature = re.compile(r"^(?! *//).*\{$", re.MULTILINE).search(text, top)
            if signature and "const fn" not in text[top : signature.end()]:
                place = (signature.end() - 1, bottom)
                body = f"{text[place[0] : start]} {it['replacement']} {text[end:bottom]}"
        key = hashlib.sha256((file + (body or it["name"])).encode()).hexdigest()
        name = it["name"].removeprefix(LIBRARY).replace("::NEW", "::new")
        mutants.append(Mutant(number, name, file, place, body, key))
    return mutants


def by_function(mutants: list[Mutant]) -> list[list[Mutant]]:
    groups = defaultdict(list)
    for mutant in mutants:
        if mutant.place:
            groups[mutant.file, mutant.place].append(mutant)
    return [groups[key] for key in sorted(groups)]


def write_tree(
    sources: dict[str, bytes], mutants: list[Mutant], results: dict[str, str]
) -> dict[tuple[str, int], Mutant]:
    """Returns the mutant on each line."""
    owners = {}
    written: dict[str, tuple[str, int]] = {}
    for group in by_function(mutants):
        file, (start, end) = group[0].file, group[0].place or (0, 0)
        source, (text, done) = sources[file].decode(), written.get(file, ("", 0))
        text += f"{source[done:start]}{{ match crate::mutant({group[0].number}, "
        text += f"{group[-1].number}) {{\n0 => {source[start:end]}\n"
        for mutant in group:
            if results.get(mutant.key) != "unviable":
                first = text.count("\n") + 1
                text += f"{mutant.number} => {mutant.body}\n"
                owners.update({(file, at): mutant for at in range(first, text.count("\n") + 1)})
        written[file] = (text + "_ => unreachable!() } }", end)
    files = sources | {
        file: (text + sources[file].decode()[done:]).encode()
        for file, (text, done) in written.items()
    }
    files[LIBRARY + "lib.rs"] = b"#![allow(warnings)]\n" + files[LIBRARY + "lib.rs"]
    files[LIBRARY + "lib.rs"] += SWITCH.encode()
    for name, content in files.items():
        write(TREE / name, content)
    return owners


def build(sources: dict[str, bytes], mutants: list[Mutant], results: dict[str, str]) -> list[str]:
    """Drops the mutants that do not compile, and returns the test programs."""
    while True:
        owners = write_tree(sources, mutants, results)
        done = cargo(
            "test", "--workspace", "--lib", "--test=it", "--no-run", "--message-format=json"
        )
        lines = [json.loads(line) for line in done.stdout.splitlines()]
        if done.returncode == 0:
            programs = [it for it in lines if it.get("executable") and it["profile"]["test"]]
            return [
                it["executable"] for it in programs if it["target"]["name"] in ("capcard", "it")
            ]
        errors = [it["message"] for it in lines if it.get("message", {}).get("level") == "error"]
        blamed = set()
        for span in (span for error in errors for span in error["spans"]):
            while span["expansion"]:
                span = span["expansion"]["span"]
            if mutant := owners.get((span["file_name"], span["line_start"])):
                blamed.add(mutant.key)
        if not blamed:
            sys.exit("".join(error["rendered"] for error in errors) + "the build failed")
        results.update(dict.fromkeys(blamed, "unviable"))
        save(results)


def run(test: Test, variables: dict[str, str]) -> tuple[bool, float]:
    """Whether it passed, and its CPU time. A mutant may loop, hang or take all memory."""
    bound = int(3 + 5 * test.seconds)

    def limit() -> None:
        resource.setrlimit(resource.RLIMIT_CPU, (bound, bound))
        resource.setrlimit(resource.RLIMIT_DATA, (2 << 30, 2 << 30))
        signal.alarm(10 * bound)

    child = subprocess.Popen(
        [test.program, "--exact", test.name],
        cwd=TREE / "tests",
        env=os.environ | {"RUST_BACKTRACE": "0", "RUST_MIN_STACK": str(16 << 20)} | variables,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        preexec_fn=limit,  # noqa: PLW1509 (there are no threads)
    )
    _, child.returncode, usage = os.wait4(child.pid, 0)
    return child.returncode == 0, usage.ru_utime + usage.ru_stime


def survey(programs: list[str]) -> dict[int, list[Test]]:
    """The tests that pass unmutated, under the first mutant of each function that they reach."""
    cargo("build", "--quiet", "--workspace", "--bins", "--test=it").check_returncode()
    folder = OUTPUT / "reached"
    reaching: dict[int, list[Test]] = defaultdict(list)
    folder.mkdir(exist_ok=True)
    for program in programs:
        listing = subprocess.check_output([program, "--list"], text=True)
        for name in filter(TESTS.match, re.findall(r"^(.*): test$", listing, re.MULTILINE)):
            passed, seconds = run(Test(60, program, name), {"MUTANTS_REACHED": str(folder)})
            if not passed:
                print(f"left out, as it fails unmutated: {name}", flush=True)
            for mark in folder.iterdir():
                reaching[int(mark.name)] += [Test(seconds, program, name)] * passed
                mark.unlink()
    return reaching


def attempt(mutant: Mutant, tests: list[Test], kills: Counter[str]) -> str:
    spent = 0.0
    for test in sorted(tests, key=lambda it: it.seconds / (1 + 10 * kills[it.name])):
        if spent > SECONDS:
            break
        passed, seconds = run(test, {"MUTANT": str(mutant.number)})
        if not passed:
            kills[test.name] += 1
            return "caught"
        spent += seconds
    return "survived"


def save(results: dict[str, str]) -> None:
    (OUTPUT / "results.json").write_text(json.dumps(results))


def report(mutants: list[Mutant], results: dict[str, str]) -> None:
    tallies: dict[str, Counter[str]] = defaultdict(Counter)
    for mutant in mutants:
        result = results.get(mutant.key, "untried")
        tallies[mutant.file.removeprefix(LIBRARY)][result] += 1
        tallies["total"][result] += 1
    for file, tally in sorted(tallies.items()):
        print(file, *(f"{result}={count}" for result, count in sorted(tally.items())))


def main() -> None:
    sources, saved = read_sources(), OUTPUT / "results.json"
    results: dict[str, str] = json.loads(saved.read_text()) if saved.exists() else {}
    mutants = list_mutants(sources)
    reaching = survey(build(sources, mutants, results))
    tests = {it: reaching[group[0].number] for group in by_function(mutants) for it in group}
    chosen = [it for pattern in sys.argv[1:] or [""] for it in tests if re.search(pattern, it.name)]
    kills: dict[str, Counter[str]] = defaultdict(Counter)
    try:
        for mutant in dict.fromkeys(chosen):
            if results.get(mutant.key) not in ("caught", "unviable"):
                results[mutant.key] = attempt(mutant, tests[mutant], kills[mutant.file])
                print(results[mutant.key], mutant.name, flush=True)
                save(results)
    finally:
        report(mutants, results)


if __name__ == "__main__":
    main()
