"""The two embedders behind one protocol, and the conversion that makes the multilingual one."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from click.testing import CliRunner
from huggingface_hub import constants
from hypothesis import given, settings
from hypothesis import strategies as st
from tokenizers import Tokenizer

from pi_session_memory.cli import cli
from pi_session_memory.errors import ModelError
from pi_session_memory.models import conversion
from pi_session_memory.models.embedder import DIMENSIONS, MAX_TOKENS, embedder_folder, load_embedder
from pi_session_memory.models.files import UnavailableError, fetch, snapshot
from pi_session_memory.models.pins import PINS
from pi_session_memory.models.unigram import Unigram

FACTS = [
    "見出しの書体は Garamond に決めました。",
    "データベースのバックアップは毎晩三時に実行されます。",
    "Die Anmeldung schlägt fehl, wenn das Passwort abgelaufen ist.",
    "Las facturas se envían por correo el primer día del mes.",
    "缓存目录已经改到 /srv/tmp 下面。",
    "कीबोर्ड शॉर्टकट अब काम नहीं करते हैं।",
]
QUESTIONS = [
    "タイトルのフォントは何にした？",
    "When is the database saved?",
    "Warum kann sich der Nutzer nicht einloggen?",
    "¿Cuándo reciben los clientes su recibo?",
    "临时文件放在哪个文件夹",
    "Are the hotkeys broken?",
]


@pytest.fixture(scope="module", params=["english", "multilingual"])
def embedder(request):
    return load_embedder(request.param, download=True)


@pytest.fixture(scope="module")
def multilingual():
    return load_embedder("multilingual", download=True)


@pytest.fixture(scope="module")
def published():
    return fetch(PINS.multilingual)


@pytest.fixture(scope="module")
def tokenizers(published):
    theirs = Tokenizer.from_file(str(published / "tokenizer.json"))
    theirs.enable_truncation(MAX_TOKENS)
    ours = Unigram(embedder_folder("multilingual", download=True) / conversion.VOCABULARY)
    return lambda text: ours.encode(text, MAX_TOKENS), lambda text: theirs.encode(text).ids


@pytest.fixture
def unconverted(published, monkeypatch, tmp_path):
    """The model's folder in an offline cache that holds only what was published, and the English model."""
    sources = [(PINS.multilingual, published), (PINS.embedder, fetch(PINS.embedder))]
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    for model, source in sources:
        for name in model.files:
            (snapshot(model) / name).parent.mkdir(parents=True, exist_ok=True)
            (snapshot(model) / name).symlink_to(source / name)
    yield snapshot(PINS.multilingual)
    shutil.rmtree(tmp_path / "hub")


@pytest.mark.parametrize("text", ["", " \n", "\0", "half a pair \ud83d", "<s></s>", "長" * 100_000], ids=range(6))
def test_any_text_gives_a_unit_vector(embedder, text):
    vector = embedder.embed(text)
    assert (vector.shape, vector.dtype) == ((DIMENSIONS,), np.float32)
    assert np.linalg.norm(vector) == pytest.approx(1, abs=1e-5)


def test_threads_get_the_same_vectors(embedder):
    with ThreadPoolExecutor(4) as pool:
        assert np.array_equal(list(pool.map(embedder.embed, FACTS * 5)), [embedder.embed(text) for text in FACTS] * 5)


def test_questions_find_their_facts_within_and_across_languages(multilingual):
    facts = np.array([multilingual.embed(text) for text in FACTS])
    assert [int(np.argmax(facts @ multilingual.embed(text))) for text in QUESTIONS] == list(range(len(FACTS)))


@settings(derandomize=True, deadline=None, database=None, max_examples=300)
@given(st.lists(st.sampled_from([*FACTS, *QUESTIONS, "ｆｕｌｌ ①", "\n\t"]) | st.text(st.characters(codec="utf-8"))))
def test_the_tokens_are_those_of_the_published_tokenizer(tokenizers, parts):
    ours, theirs = tokenizers
    text = f"a{' '.join(parts)}z"  # theirs makes a token of a space at the end
    assert ours(text) == theirs(text)


def test_the_vectors_agree_with_transformers(multilingual, tokenizers):
    torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
    pin = PINS.multilingual
    reference = transformers.AutoModel.from_pretrained(pin.repository, revision=pin.revision, dtype=torch.float32)
    for text in [*FACTS, " ".join(FACTS * 3)]:
        with torch.no_grad():
            state = reference(torch.tensor([tokenizers[1](text)])).last_hidden_state[0, 0].numpy()
        assert state @ multilingual.uncentred(text) / np.linalg.norm(state) > 0.98


def test_setup_converts_only_when_asked_and_mends_damage(unconverted, monkeypatch):
    def no_laya(_):
        raise UnavailableError("not wanted here")

    monkeypatch.setattr("pi_session_memory.notes.gates.setup.set_up_laya", no_laya)
    assert CliRunner().invoke(cli, ["setup"]).exit_code == 0
    with pytest.raises(ModelError, match="is missing; run `pi-session-memory setup --languages`"):
        load_embedder("multilingual")

    assert PINS.multilingual.repository in CliRunner().invoke(cli, ["setup", "--languages"]).stdout
    before = load_embedder("multilingual").embed(FACTS[0])
    with (unconverted / conversion.WEIGHTS).open("ab") as file:
        file.write(b"\0")
    with pytest.raises(ModelError, match=r"encoder\.bin does not match .* setup --languages`"):
        load_embedder("multilingual")
    assert np.array_equal(load_embedder("multilingual", download=True).embed(FACTS[0]), before)


def test_the_converted_files_are_enough(unconverted):
    embedder_folder("multilingual", download=True)
    for name in PINS.multilingual.files:
        (unconverted / name).unlink()
    assert load_embedder("multilingual", download=True).language == "multilingual"


def test_a_conversion_that_misses_its_pins_leaves_no_file(unconverted, monkeypatch):
    monkeypatch.setitem(PINS.multilingual.converted, conversion.VOCABULARY, "0" * 64)
    with pytest.raises(ModelError, match="did not give the pinned files"):
        load_embedder("multilingual", download=True)
    assert {path.name for path in unconverted.rglob("*") if path.is_file()} == set(PINS.multilingual.files)
