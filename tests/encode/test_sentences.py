"""--embed, with the real default model."""

import json
import os
import sqlite3
import subprocess
import sys
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest

from benchmarks.searching import same_intent
from knncli.core.errors import DataError
from knncli.core.report import Reporter
from knncli.core.threads import limited_to
from knncli.encode import sentence_cache, sentence_vectors, sentences
from knncli.encode.sentence_files import FETCHED, find_model
from knncli.encode.sentence_network import SentenceNetwork
from knncli.encode.sentences import DEFAULT_MODEL, SentenceModel
from knncli.read.texts import MISSING_MARKERS, Texts

pytestmark = pytest.mark.xdist_group("sentences")
PLOTS = """title,plot
Orbit,Thieves plan to rob a vault aboard a station that circles the moon.
Loaf,A baker falls in love with her rival in a small French village.
Desk,A clerk who is short of space files his heirs' taxes.
Blank,
"""


@pytest.fixture(scope="module")
def files():
    return find_model(DEFAULT_MODEL, Reporter(), may_download=True)


@pytest.fixture(scope="module")
def model(files):
    return SentenceModel.fetch(None, Reporter())


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    return tmp_path / "knn"


@pytest.fixture
def folder(files, tmp_path):
    (folder := tmp_path / "model").mkdir()
    (folder / "model.onnx").symlink_to(files.graph)
    (folder / "tokenizer.json").symlink_to(files.tokenizer)
    return folder


def embed(model, *texts):
    return model.embed(Texts.of(texts), MISSING_MARKERS)


def test_vectors_have_the_published_similarities(model):
    """The example in the documentation of Sentence Transformers, for all-MiniLM-L6-v2."""
    vectors = embed(
        model, "The weather is lovely today.", "It's so sunny outside!", "He drove to the stadium."
    )
    assert (vectors @ vectors.T)[np.triu_indices(3, 1)] == pytest.approx([0.6660, 0.1046, 0.1411], abs=2e-4)


def test_a_vector_is_the_same_alone_and_in_any_batch(files, sample):
    texts = [line[-90:] for line in (sample / "films.csv").read_text("utf-8").splitlines()[:40]]
    texts += ["long " * 300, "漢字", "a"]
    network = SentenceNetwork(files)
    with limited_to(1):
        alone = np.concatenate([network.embed([text], lambda _: None) for text in texts])
    with limited_to(3):
        assert np.array_equal(network.embed(texts[::-1], lambda _: None)[::-1], alone)


def test_the_end_of_a_long_text_counts(model):
    start = "The committee met and talked for a long while. " * 30
    one, other, hint = embed(model, start + "Sharks swim. " * 40, start + "Taxes rise. " * 40, "sharks")
    assert one @ hint > other @ hint + 0.1


def test_missing_cells_have_no_vector(model):
    assert np.isnan(embed(model, "", "a word", " n/a ")).all(axis=1).tolist() == [True, False, True]


def test_a_second_run_reads_the_cache(model, cache, monkeypatch):
    first = embed(model, "a secret plan", "another")
    monkeypatch.setattr(sentence_vectors, "_network", None)
    assert np.array_equal(embed(model, "another", " a  secret plan"), first[::-1])
    (file,) = cache.iterdir()
    assert b"secret" not in file.read_bytes() and cache.stat().st_mode & 0o077 == 0


def test_a_broken_cache_changes_nothing(model, cache, monkeypatch):
    first = embed(model, "one text")
    (file,) = cache.iterdir()
    file.write_bytes(b"not a database" * 500)
    assert np.array_equal(embed(model, "one text"), first)
    monkeypatch.setenv("XDG_CACHE_HOME", str(file))  # no folder can be made there
    assert np.array_equal(embed(model, "one text"), first)


def test_the_cache_drops_its_oldest(model, cache, monkeypatch):
    monkeypatch.setattr(sentence_cache, "MOST_VECTORS", 2)
    embed(model, "a", "bb", "ccc")
    assert sqlite3.connect(*cache.iterdir()).execute("SELECT count(*) FROM vectors").fetchone() == (2,)


def test_a_folder_gives_the_same_model(model, folder):
    moved = model.refetched(str(folder), Reporter())
    assert moved == replace(model, name=str(folder.resolve()))


def test_other_files_are_another_model(model, folder):
    (folder / "1_Pooling").mkdir()
    (folder / "1_Pooling" / "config.json").write_text(json.dumps({"pooling_mode_cls_token": True}))
    other = SentenceModel.fetch(str(folder), Reporter())
    assert not np.allclose(embed(other, "some words"), embed(model, "some words"), atol=0.01)
    with pytest.raises(DataError, match="its files differ"):
        embed(replace(model, name=str(folder)), "some words")


def test_queries_never_download_a_model(model, monkeypatch):
    monkeypatch.setattr("huggingface_hub.snapshot_download", None)
    with pytest.raises(DataError, match="Add --embed to download it"):
        embed(replace(model, name="nobody/nothing"), "some words")


def test_only_data_files_are_fetched():
    assert {name.rpartition(".")[2] for name in FETCHED} == {"onnx", "onnx_data", "json"}


@pytest.mark.parametrize(("graph", "message"), [(None, "needs tokenizer.json"), (b"junk", "cannot run")])
def test_a_folder_without_a_model(knn, save, folder, graph, message):
    (folder / "model.onnx").unlink()
    if graph:
        (folder / "model.onnx").write_bytes(graph)
    run = knn("search", save(PLOTS), "--all-rows", "--embed-model", folder)
    assert run.code == 1 and message in run.err and len(run.err.splitlines()) == 1


class Unreachable(BaseHTTPRequestHandler):
    def handle(self):
        """Hang up without an answer."""


def test_offline_is_one_clear_line(save, tmp_path):
    with HTTPServer(("127.0.0.1", 0), Unreachable) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        settings = {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "HF_HOME": str(tmp_path)}
        settings |= {"HF_HUB_CACHE": str(tmp_path), "NO_PROXY": "127.0.0.1", "no_proxy": "127.0.0.1"}
        command = [sys.executable, "-m", "knncli", "search", save(PLOTS), "--all-rows", "--embed"]
        done = subprocess.run(command, env=os.environ | settings, capture_output=True, text=True, timeout=60)
        server.shutdown()
    assert (done.returncode, done.stdout, len(done.stderr.splitlines())) == (1, "", 1)
    assert f"cannot download the sentence model {DEFAULT_MODEL}" in done.stderr


def test_nothing_is_loaded_without_the_option(save):
    code = "import sys, knncli; knncli.search(sys.argv[1], all_rows=True)\n"
    code += "print({'huggingface_hub', 'onnxruntime', 'tokenizers'} & set(sys.modules))"
    done = subprocess.run([sys.executable, "-c", code, save(PLOTS)], capture_output=True, text=True)
    assert done.stdout == "set()\n", done.stderr


def test_search_by_meaning(knn, save, model):
    run = knn("search", save(PLOTS), "-q", "a heist in space", "--embed")
    assert run.column("title")[0] == "Orbit" and "Blank" not in run.column("title")
    query, *plots = embed(model, "a heist in space", *run.column("plot"))
    assert run.numbers("distance") == pytest.approx(1 - np.array(plots) @ query, abs=1e-6)
    assert knn("search", save(PLOTS), "-q", "plot=a heist in space").column("title")[0] == "Desk"


def test_predict_and_recommend_by_meaning(knn, save, model):
    table, query = save(PLOTS), ["-q", "plot=a heist in space", "--text", "plot", "--embed", "-k", 1]
    assert knn("predict", table, "-t", "title", *query).column("prediction") == ["Orbit"]
    assert knn("recommend", table, *query).column("title") == ["Orbit"]


def test_similar_tickets_share_their_intent(shared, model):
    assert same_intent(shared, embed=True) >= 0.80


def test_a_saved_table_records_its_model(knn, save, model, folder, tmp_path):
    table, saved, query = save(PLOTS), tmp_path / "plots.knn", ["-q", "a heist in space"]
    assert knn("fit", table, "--no-target", "--embed-model", folder, "-o", saved).code == 0
    expected = knn("search", table, *query, "--embed").rows
    assert knn("search", saved, *query).rows == expected
    moved = folder.rename(tmp_path / "moved")
    sentences._files_of.cache_clear()  # as in a new process
    assert str(folder) in knn("search", saved, *query).err
    assert knn("search", saved, *query, "--embed-model", moved).rows == expected
