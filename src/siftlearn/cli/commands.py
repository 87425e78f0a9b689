"""The commands and their help. Each imports its work when run, so that help is instant."""

from pathlib import Path
from typing import Annotated

from cyclopts import App, Group, Parameter, validators

from siftlearn import __version__
from siftlearn.cli.options import Column, ColumnOptions, FileOptions, Json, Names, Question
from siftlearn.workflow.settings import Method, Model

app = App(
    name="siftlearn",
    help="Find the columns that matter in wide, messy data, and learn a readable model.",
    version=__version__,
    help_format="plaintext",
    group_arguments=Group("Arguments", sort_key=0),
    group_parameters=Group("Options", sort_key=2),
    default_parameter=Parameter(negative=()),
)

Count = Annotated[int, Parameter(validator=validators.Number(gte=1))]
_FILE, _COLUMNS, _QUESTION = FileOptions(), ColumnOptions(), Question()


@app.command(sort_key=0)
def demo(*, out: Path = Path("siftlearn-demo"), json: Json = False) -> None:
    """Write a small real table, and run fit on it.

    Parameters
    ----------
    out
        The folder for the table and the results.
    json
        Print the result alone, as JSON.
    """
    from siftlearn.cli import actions

    actions.demo(out, json)


@app.command(sort_key=1)
def fit(
    data: Path,
    /,
    *,
    question: Question = _QUESTION,
    out: Path = Path("siftlearn-out"),
    test: Path | None = None,
    test_labels: Path | None = None,
    model: Model = "auto",
    fdr: float = 0.1,
    seed: int = 0,
    jobs: int = -1,
    scheduler: str | None = None,
    json: Json = False,
    columns: ColumnOptions = _COLUMNS,
    file: FileOptions = _FILE,
) -> None:
    """Select columns, keep the simplest good model, score it, and write a report.

    Parameters
    ----------
    data
        A table, a folder with a subfolder per class, IDX images or an svmlight file.
    out
        The folder for model.sift, result.json and report.html.
    test
        Score on this file, in place of held-out rows.
    test_labels
        The label file of IDX test images, if it is not beside them.
    model
        Use this kind of model, in place of comparing them.
    fdr
        The false-discovery rate of the selection.
    seed
        Decides every random split.
    jobs
        Threads; -1 is every core.
    scheduler
        The address of a Dask scheduler to send the work to.
    json
        Print the result alone, as JSON.
    """
    from siftlearn.cli import actions

    run = {"model": model, "fdr": fdr, "random_state": seed, "n_jobs": jobs, "scheduler": scheduler}
    actions.fit(data, out, json, question, columns, file, test=test, test_labels=test_labels, **run)


@app.command(sort_key=2)
def predict(
    model: Path,
    data: Path,
    /,
    *,
    out: Path = Path("predictions.csv"),
    id: Names = (),
    explain: Count | None = None,
    json: Json = False,
    file: FileOptions = _FILE,
) -> None:
    """Predict every row of a file, with probabilities.

    Parameters
    ----------
    model
        A model.sift, or the folder that holds it.
    data
        The rows. Columns are matched by name.
    out
        The file to write: .csv, .tsv, .jsonl or .parquet.
    id
        Copy these columns to the output.
    explain
        Give this many reasons for each row.
    json
        Print the file's name and its number of rows, as JSON.
    """
    from siftlearn.cli import actions

    actions.predict(model, data, out, id, explain or 0, json, file)


@app.command(sort_key=3)
def select(
    data: Path,
    /,
    *,
    question: Question = _QUESTION,
    fdr: float | None = None,
    top: Count | None = None,
    depth: Count = 1,
    out: Path | None = None,
    seed: int = 0,
    jobs: int = -1,
    json: Json = False,
    columns: ColumnOptions = _COLUMNS,
    file: FileOptions = _FILE,
) -> None:
    """List the columns that matter.

    Parameters
    ----------
    data
        A table, a folder of texts or an svmlight file.
    fdr
        The false-discovery rate: 0.1 unless --top is given.
    top
        Take this many of the strongest columns, with no error rate.
    depth
        Above 1, also find columns that act only together.
    out
        Write the selected columns and the target to this file.
    seed
        Decides every random split.
    jobs
        Threads; -1 is every core.
    json
        Print the result alone, as JSON.
    """
    from siftlearn.cli import actions

    if top is not None and (fdr is not None or depth > 1):
        raise ValueError("--top ranks by a linear model, so it takes neither --fdr nor --depth.")
    run = {"fdr": 0.1 if fdr is None else fdr, "seed": seed, "n_jobs": jobs}
    actions.select(data, out, top, depth, json, question, columns, file, **run)


@app.command(sort_key=4)
def embed(
    data: Path,
    /,
    *,
    method: Method = "pca",
    color: Column = None,
    out: Path = Path("embedding.csv"),
    picture: Path | None = None,
    dimensions: Count = 2,
    standardize: Annotated[bool | None, Parameter(negative="--no-standardize")] = None,
    id: Names = (),
    seed: int = 0,
    jobs: int = -1,
    json: Json = False,
    columns: ColumnOptions = _COLUMNS,
    file: FileOptions = _FILE,
) -> None:
    """Map the rows to a few dimensions, and draw them.

    Parameters
    ----------
    data
        Anything that fit reads.
    method
        The projection.
    color
        Colour the points by this column, which is no feature. For lda, the classes.
    out
        The file of coordinates.
    picture
        A .png, .svg or .pdf file. The default is a .png beside the coordinates.
    dimensions
        How many coordinates; the first two are drawn.
    standardize
        Scale the columns alike: the default for tables, but not for images or svmlight.
    id
        Copy these columns to the output.
    seed
        Decides the random parts of tsne and kernel-pca.
    jobs
        Threads; -1 is every core.
    json
        Print the files' names and the number of rows, as JSON.
    """
    from siftlearn.cli import actions

    shape = {"method": method, "color": color, "dimensions": dimensions, "standardize": standardize}
    picture = picture or out.with_suffix(".png")
    actions.embed(data, out, picture, id, json, shape, columns, file, seed=seed, n_jobs=jobs)
