import gzip
import json
import struct
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest
from PIL import Image
from sklearn.datasets import dump_svmlight_file

import siftlearn
from siftlearn.cli import main
from siftlearn.io import streams
from tests.tables import LEVELS, asking, bars, reviews


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Run a command that must succeed in an empty folder, and return what it printed."""
    monkeypatch.chdir(tmp_path)

    def run(command, *more):
        code, shown = main([*command.split(), *more]), capsys.readouterr()
        assert code == 0, shown.err
        return json.loads(shown.out) if "--json" in command else shown.out

    return run


def test_demo(run):
    shown = run("demo")
    assert "slow < moderate < fast < severe" in shown
    assert "patient_id" in shown
    assert "Warning" not in shown
    result = json.loads(Path("siftlearn-demo/result.json").read_text())
    assert {"body_mass_index", "log_triglycerides"} == set(result["selected"][:2])
    assert result["score"]["interval"][1] < result["score"]["baseline"]
    assert Path("siftlearn-demo/report.html").read_text().startswith("<!doctype html>")


def test_predict_matches_columns_by_name_and_keeps_every_row(run):
    asking("grade").write_csv("a.csv")
    result = run("fit a.csv --target grade --order low,mid,high --model linear --out m --json")
    assert result["score"].keys() == {"metric", "value", "interval", "baseline"}
    new = asking("grade", 50, seed=1).drop("grade")
    codes = [f"{n:04}" for n in range(49)] + ["=1+1"]
    saved = new.with_columns(pl.col("city").str.to_uppercase(), code=pl.Series(codes))
    saved[:, ::-1].write_csv("new.csv", separator=";")
    run("predict m/model.sift new.csv --out p.csv --id code --explain 2")
    answers = pl.read_csv("p.csv", schema_overrides={"code": pl.String})
    chances = [f"probability_{level}" for level in LEVELS]
    assert answers.columns == ["code", "prediction", *chances, "reason_1", "reason_2"]
    assert answers["code"].to_list() == [*codes[:-1], "'=1+1"]
    model = siftlearn.load("m/model.sift")
    assert answers["prediction"].to_list() == model.predict(new).tolist()
    np.testing.assert_allclose(answers[chances], model.outputs(new), atol=1e-6)
    oldest = new["age"].arg_max()
    assert answers["reason_1"][oldest].startswith(f"age = {new['age'][oldest]} (+")


def test_reasons_for_a_class_point_towards_it(run):
    asking("churn").write_csv("a.csv")
    run("fit a.csv --target churn --model stumps --out m")
    run("predict m a.csv --explain 1")
    answers = pl.read_csv("predictions.csv").filter(pl.col("probability_no") > 0.9)
    assert answers.height > 20
    assert answers["reason_1"].str.contains("(+", literal=True).all()


def test_reasons_name_the_words_of_a_text(run):
    table = reviews(80)
    table.write_csv("a.csv")
    run("fit a.csv --target mood --test a.csv --model linear --out m")
    run("predict m a.csv --explain 2")
    answers = pl.read_csv("predictions.csv")
    leads = [
        reason.startswith(f'review has "{word}" (+')
        for text, mood, reason in table.with_columns(answers["reason_1"]).iter_rows()
        if (word := "awful" if mood == "sad" else "lovely") in text
    ]
    # A few labels are wrong, and the word pairs that memorise them can pull harder.
    assert np.mean(leads) > 0.9
    assert answers["reason_2"].null_count() == 0


def test_a_model_that_found_nothing_still_predicts_every_row(run):
    rng = np.random.default_rng(0)
    pl.DataFrame({"a": rng.normal(size=90), "y": rng.normal(size=90)}).write_csv("a.csv")
    assert run("fit a.csv --target y --out m --json")["model_columns"] == []
    assert run("predict m a.csv --explain 1 --json")["rows"] == 90
    assert pl.read_csv("predictions.csv")["prediction"].n_unique() == 1


def test_predict_streams_in_order_and_a_late_fault_leaves_the_earlier_output(run, monkeypatch):
    table = asking("spend")
    table.write_csv("a.csv")
    run("fit a.csv --target spend --model linear --out m")
    monkeypatch.setattr(streams, "BLOCK_BYTES", 1000)
    run("predict m a.csv --id customer_id")
    answers, before = pl.read_csv("predictions.csv"), Path("predictions.csv").read_bytes()
    assert answers["customer_id"].equals(table["customer_id"])
    np.testing.assert_allclose(answers["prediction"], siftlearn.load("m/model.sift").predict(table))
    Path("b.csv").write_text(table.write_csv() + "1,2,3,4,5,6,7,8,9\n")
    for command in "b.csv", "a.csv --out a.csv", "a.csv --out m/model.sift":
        assert main(["predict", "m", *command.split()]) == 2
    assert Path("predictions.csv").read_bytes() == before
    assert Path("a.csv").read_text() == table.write_csv()


def test_a_fit_that_fails_while_writing_leaves_the_earlier_outputs(run, monkeypatch):
    def fill_the_disk(result):
        raise OSError("No space left on device")

    asking("churn", 60).write_csv("a.csv")
    run("fit a.csv --target churn --model bayes --out m")
    before = {path: path.read_bytes() for path in Path("m").iterdir()}
    monkeypatch.setattr("siftlearn.report.page.render", fill_the_disk)
    assert main(["fit", "a.csv", "--target", "city", "--model", "bayes", "--out", "m"]) == 2
    assert {path: path.read_bytes() for path in Path("m").iterdir()} == before


def test_labels_stay_text_in_a_spreadsheet_and_in_svg(run):
    labels = {"yes": "=1+1", "no": "--><script>$x^$"}
    asking("churn", 60).with_columns(pl.col("churn").replace(labels)).write_csv("a.csv")
    run("fit a.csv --target churn --model bayes --out m")
    run("predict m a.csv")
    assert "'=1+1" in pl.read_csv("predictions.csv")["prediction"]
    run("embed a.csv --color churn --picture e.svg")
    assert not any("script" in node.tag for node in ElementTree.parse("e.svg").iter())


def write_texts():
    for row, (text, mood) in enumerate(reviews(80).iter_rows()):
        Path("data", mood).mkdir(parents=True, exist_ok=True)
        Path("data", mood, f"{row}.txt").write_text(text)
    return "data"


def write_images():
    for row, (image, label) in enumerate(zip(*bars(80), strict=True)):
        Path("data", f"side{label}").mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(f"data/side{label}/{row}.png")
    return "data"


def write_idx():
    images, labels = bars(80)
    header = struct.pack(">4I", 0x803, *images.shape)
    Path("a-images-idx3-ubyte.gz").write_bytes(gzip.compress(header + images.tobytes()))
    header = struct.pack(">2I", 0x801, len(labels))
    Path("a-labels-idx1-ubyte.gz").write_bytes(gzip.compress(header + bytes(labels.tolist())))
    return "a-images-idx3-ubyte.gz"


def write_svmlight():
    X = np.random.default_rng(0).integers(0, 3, (80, 20)) * 1.5
    dump_svmlight_file(X, (X[:, 3] > 0).astype(int), "a.svm")
    return "a.svm"


def write_json_lines():
    reviews(80).rename({"mood": "label"}).write_ndjson("a.jsonl")
    return "a.jsonl"


@pytest.mark.parametrize(
    "write", [write_texts, write_images, write_idx, write_svmlight, write_json_lines]
)
def test_every_kind_of_input(run, write):
    path = write()
    result = run(f"fit {path} --target label --test {path} --out m --json")
    assert result["score"]["value"] > 0.9
    assert run(f"predict m {path} --explain 1 --json")["rows"] == 80
    counts = pl.read_csv("predictions.csv")["prediction"].value_counts().sort("prediction")
    assert counts["count"].to_list() == np.sum(result["evaluation"]["confusion"], axis=0).tolist()
    assert run(f"embed {path} --json")["rows"] == 80


@pytest.mark.parametrize("how", ["--fdr 0.1", "--top 2"])
def test_select_writes_the_reduced_table(run, how):
    table = asking("spend")
    table.write_csv("a.csv")
    assert run(f"select a.csv --target spend {how} --out r.csv --json")["selected"][0] == "age"
    assert pl.read_csv("r.csv").equals(table["age", "city", "spend"])


@pytest.mark.parametrize("how", ["", "--top 2"])
def test_select_lists_words(run, how):
    reviews().write_csv("a.csv")
    words = run(f"select a.csv --target mood {how}").partition("Words in review:")[2]
    assert {"awful", "lovely"} & {word.strip() for word in words.split(",")[:2]}


def test_select_reduces_an_svmlight_file(run):
    run(f"select {write_svmlight()} --top 1 --out r.csv")
    reduced = pl.read_csv("r.csv")
    assert reduced.columns == ["x3", "label"]
    assert ((reduced["x3"] > 0) == (reduced["label"] == 1)).all()


@pytest.mark.parametrize("method", ["pca", "kernel-pca", "lda", "tsne"])
def test_embed_separates_clusters(run, method):
    rng = np.random.default_rng(0)
    kinds = np.arange(90) % 3
    X = 8 * np.tile(np.eye(3), 2)[kinds] + rng.normal(size=(90, 6))
    X[::10, 1] = np.nan
    names = np.array(["$a$", "_b", "<c>"])[kinds]
    pl.DataFrame(X).with_columns(kind=names, n=pl.int_range(90)).write_csv("a.csv")
    run(f"embed a.csv --method {method} --color kind --id n")
    table = pl.read_csv("embedding.csv")
    assert (table["n"].to_list(), table["kind"].to_list()) == (list(range(90)), names.tolist())
    points = table[:, 1:3].to_numpy()
    centres = np.array([points[kinds == kind].mean(axis=0) for kind in range(3)])
    assert np.mean(np.linalg.norm(points[:, None] - centres, axis=2).argmin(axis=1) == kinds) > 0.95
    with Image.open("embedding.png") as picture:
        assert picture.width > 500


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("fit b.csv --target churn", "Did you mean 'a.csv'"),
        ("fit a.csv --target chrun", "Did you mean 'churn'"),
        ("fit a.csv --tagret churn", "--target"),
        ("fit a.csv --target churn --ignore agee", "Did you mean 'age'"),
        ("fit a.csv --target churn --fdr 3", "--fdr"),
        ("fit a.csv --target churn --jobs 0", "jobs"),
        ("fit a.csv --target age --model bayes", "cannot predict a number"),
        ("fit a.csv --target churn --out a.csv", "is a file"),
        ("predict a.csv a.csv", "a.csv"),
        ("select a.csv --target churn --out a.csv", "is an input"),
        ("select a.csv --target churn --top 2 --fdr 0.1", "--top"),
        ("embed a.csv --out a.csv", "is an input"),
        ("embed a.csv --method lda", "--color"),
    ],
)
def test_bad_input_gets_one_line_and_changes_nothing(run, capsys, command, message):
    asking("churn").write_csv("a.csv")
    before = Path("a.csv").read_bytes()
    assert main(command.split()) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert [path.name for path in Path().iterdir()] == ["a.csv"]
    assert Path("a.csv").read_bytes() == before
