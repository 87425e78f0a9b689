"""What each command calls, prints and writes."""

import json
import shlex
import sys
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from siftlearn.cli.console import compile_notice, say, stages
from siftlearn.cli.options import ColumnOptions, FileOptions, Question
from siftlearn.io import InputError, ReadOptions, TableWriter, check_output, write_file
from siftlearn.report.terminal import reading_text, result_text, selection_text
from siftlearn.report.wording import printable
from siftlearn.results import Reading
from siftlearn.workflow.settings import Settings


def _show_reading(reading: Reading, as_json: bool) -> None:
    print(reading_text(reading), end="\n\n", file=sys.stderr if as_json else sys.stdout, flush=True)


def _finish(as_json: bool, content: Any, text: str) -> None:
    print(json.dumps(content, indent=1) if as_json else text)


def _read_options(columns: ColumnOptions, file: FileOptions) -> ReadOptions:
    return ReadOptions(**vars(file), **{k: v for k, v in vars(columns).items() if k != "keep"})


def _settings(columns: ColumnOptions, **others: Any) -> Settings:
    own = {name: getattr(columns, name) for name in ("text", "categorical", "ignore", "keep")}
    return Settings(**own, **others)


def _asked(question: Question) -> dict[str, Any]:
    return vars(question) | {"order": question.order or None}


def fit(
    data: Path,
    out: Path,
    as_json: bool,
    question: Question,
    columns: ColumnOptions,
    file: FileOptions,
    **run: Any,
) -> None:
    from siftlearn.api import OUTPUTS, analyze

    if out.exists() and not out.is_dir():
        raise InputError(f"{out}: is a file; --out names a folder.")
    for name in OUTPUTS:
        check_output(out / name, [data, run.get("test"), columns.labels])
    with compile_notice(), stages() as progress:
        result = analyze(
            data,
            progress=progress,
            on_read=lambda reading: _show_reading(reading, as_json),
            **_asked(question) | vars(columns) | vars(file) | run,
        )
        result.save(out)
    wrote = printable(f"Wrote {', '.join(str(out / name) for name in OUTPUTS)}.")
    print(result.to_json() if as_json else f"{result_text(result)}\n\n{wrote}")


def demo(out: Path, as_json: bool) -> None:
    from siftlearn.workflow.demo import LEVELS, TARGET, demo_table

    data, content = out / "diabetes.csv", demo_table().write_csv().encode()
    if data.is_file() and data.read_bytes() != content:
        raise InputError(f"{data}: is not the demo's own table. Choose another folder with --out.")
    write_file(data, content)
    options = ["--target", TARGET, "--order", ",".join(LEVELS), "--out", str(out)]
    say(f"$ {shlex.join(['siftlearn', 'fit', str(data), *options])}")
    question = Question(target=TARGET, order=tuple(LEVELS))
    fit(data, out, as_json, question, ColumnOptions(), FileOptions())


def predict(
    model: Path,
    data: Path,
    out: Path,
    ids: tuple[str, ...],
    explain: int,
    as_json: bool,
    file: FileOptions,
) -> None:
    from siftlearn.workflow.predict import predict_file

    model = model / "model.sift" if model.is_dir() else model
    with compile_notice(), TableWriter(out, [model, data]) as writer:
        for batch in predict_file(model, data, ReadOptions(**vars(file)), ids, explain, say):
            writer.write(batch)
    text = printable(f"Wrote {writer.n_rows:,} predictions to {out}.")
    _finish(as_json, {"out": str(out), "rows": writer.n_rows}, text)


def select(
    data: Path,
    out: Path | None,
    top: int | None,
    depth: int,
    as_json: bool,
    question: Question,
    columns: ColumnOptions,
    file: FileOptions,
    **run: Any,
) -> None:
    from siftlearn.workflow.problem import pose
    from siftlearn.workflow.select import reduced, select
    from siftlearn.workflow.source import open_source

    asked = _asked(question)
    target, settings = asked.pop("target"), _settings(columns, **asked, **run)
    writer = None if out is None else TableWriter(out, [data])
    if out is not None:
        check_output(out, [data])
    with compile_notice():
        source = open_source(data, _read_options(columns, file))
        problem, _, reading = pose(source, target, settings)
        _show_reading(reading, as_json)
        selection = select(problem, reading, top, depth, sys.stderr.isatty())
    text = selection_text(selection)
    if writer is not None:
        with writer:
            for batch in reduced(source, selection, settings):
                writer.write(batch)
        text += "\n\n" + printable(f"Wrote {out}.")
    _finish(as_json, asdict(selection), text)


def embed(
    data: Path,
    out: Path,
    picture: Path,
    ids: tuple[str, ...],
    as_json: bool,
    shape: dict[str, Any],
    columns: ColumnOptions,
    file: FileOptions,
    **run: Any,
) -> None:
    from siftlearn.report.scatter import FORMATS, draw
    from siftlearn.workflow.embed import coordinates_table, embed
    from siftlearn.workflow.source import open_source

    if picture.suffix.lower() not in FORMATS or picture.resolve() == out.resolve():
        raise InputError(f"{picture}: the picture needs a name of its own: {', '.join(FORMATS)}.")
    inputs = [data, columns.labels]
    check_output(picture, inputs)
    with TableWriter(out, inputs) as writer:
        with compile_notice(), stages() as progress:
            # As categories, ids keep their leading zeros.
            verbatim = replace(columns, categorical=(*columns.categorical, *ids))
            source = open_source(data, _read_options(verbatim, file))
            progress("Projecting")
            embedding = embed(source, settings=_settings(columns, **run), carried=[*ids], **shape)
        writer.write(coordinates_table(source, embedding, [*ids]))
        write_file(picture, draw(embedding, picture.suffix.lower()), inputs)
    _show_reading(embedding.reading, as_json)
    content = {"out": str(out), "picture": str(picture), "rows": writer.n_rows}
    _finish(as_json, content, printable(f"Wrote {out} and {picture}."))
