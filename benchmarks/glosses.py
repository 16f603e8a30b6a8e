"""Real text embeddings in 256 float32 columns, shuffled: WordNet's 117,659 glosses, and the
distinct long lines of two dictionaries, GCIDE and FreeDict's English-German.

Each token of all-MiniLM-L6-v2 is embedded alone, and the vectors are centred and cut to their
leading principal components. A text is the mean of its tokens' vectors, in which common tokens
weigh less. Making them takes about a minute, once.
"""

import gzip
from collections.abc import Callable

import numpy as np

from benchmarks.datasets import CACHE, _debian_file

MODEL = "Xenova/all-MiniLM-L6-v2"
COLUMNS = 256
DICTIONARIES = ("gcide", "freedict-eng-deu")


def embeddings() -> np.ndarray:
    return _cached("glosses", _glosses)


def dictionaries() -> np.ndarray:
    return _cached("dictionaries", _dictionary_lines)


def _cached(name: str, texts: Callable[[], list[str]]) -> np.ndarray:
    path = CACHE / f"{name}.npy"
    if not path.exists():
        np.save(path, _embedded(texts()))
    return np.load(path)


def _dictionary_lines() -> list[str]:
    files = (_debian_file(f"dict-{name}", f"{name}.dict.dz") for name in DICTIONARIES)
    texts = (gzip.decompress(file.read_bytes()).decode(errors="replace") for file in files)
    lines = (line.strip() for text in texts for line in text.splitlines())
    return list(dict.fromkeys(line for line in lines if len(line) >= 40))


def _glosses() -> list[str]:
    parts = ("noun", "verb", "adj", "adv")
    texts = (_debian_file("wordnet-base", f"data.{part}").read_text() for part in parts)
    lines = (line for text in texts for line in text.splitlines() if not line.startswith(" "))
    return [line.partition("|")[2].strip() for line in lines]


def _embedded(texts: list[str]) -> np.ndarray:
    from huggingface_hub import hf_hub_download
    from scipy.sparse import csr_array
    from tokenizers import Tokenizer

    settings = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json"))
    settings.padding = None
    tokenizer = settings.compile()
    vectors = _token_vectors(tokenizer, hf_hub_download(MODEL, "onnx/model.onnx"))
    vectors -= vectors.mean(axis=0)
    vectors = vectors @ np.linalg.eigh(vectors.T @ vectors)[1][:, : -COLUMNS - 1 : -1]

    lists = [text.ids for text in tokenizer.encode_batch(texts, add_special_tokens=False)]
    tokens, lengths = np.concatenate(lists), np.array(list(map(len, lists)))
    shares = np.bincount(tokens)[tokens] / len(tokens)
    weights = 0.001 / (0.001 + shares) / lengths.repeat(lengths)
    means = csr_array((weights, tokens, np.r_[0, lengths.cumsum()]), (len(texts), len(vectors)))
    return np.random.default_rng(0).permutation((means @ vectors).astype(np.float32))


def _token_vectors(tokenizer, model: str) -> np.ndarray:
    from onnxruntime import InferenceSession

    session = InferenceSession(model)
    first, last = map(tokenizer.token_to_id, ("[CLS]", "[SEP]"))
    texts = np.array([(first, token, last) for token in range(tokenizer.get_vocab_size())])
    outputs = []
    for ids in np.array_split(texts, 64):
        given = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        outputs.append(session.run(None, given)[0].mean(axis=1))
    return np.concatenate(outputs)
