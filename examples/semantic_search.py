"""Semantic search: index passages by their embeddings, filter, update, save, and serve from disk.

    pip install onnxruntime "tokenizers>=1" huggingface_hub
    python examples/semantic_search.py --model Xenova/all-MiniLM-L6-v2 "my laptop won't turn on"

Without a model nothing is downloaded, and texts are matched by their spelling, not their meaning.
"""

import argparse
import tempfile
import zlib
from pathlib import Path

import numpy as np

from nearkin import Index

# The id of each passage, as a database might have it; its section; and its text.
PASSAGES = {
    1001: ("account", "Reset a forgotten password from the sign-in page."),
    1002: ("account", "Close your account and erase your personal data."),
    1007: ("account", "Change the email address that receives your receipts."),
    2003: ("billing", "Refunds reach your card within five working days."),
    2004: ("billing", "Download an invoice for any past order."),
    2010: ("billing", "Update the card that pays for your subscription."),
    3001: ("devices", "If the computer doesn't start, charge its battery for an hour."),
    3002: ("devices", "Pair wireless headphones by holding their button."),
}


def trigrams(texts):
    """Count each text's runs of three letters in 384 columns."""
    vectors = np.zeros((len(texts), 384), np.float32)
    for vector, text in zip(vectors, map(str.lower, texts), strict=True):
        for start in range(len(text) - 2):
            vector[zlib.crc32(text[start : start + 3].encode()) % len(vector)] += 1
    return vectors


def transformer(name):
    """Return a function that embeds each text as the mean of a model's token vectors."""
    from huggingface_hub import hf_hub_download
    from onnxruntime import InferenceSession
    from tokenizers import Tokenizer

    settings = Tokenizer.from_file(hf_hub_download(name, "tokenizer.json"))
    settings.padding = None
    tokenizer = settings.compile()
    session = InferenceSession(hf_hub_download(name, "onnx/model.onnx"))

    def embed(text):
        ids = np.array([tokenizer.encode(text).ids])
        given = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        return session.run(None, given)[0][0].mean(axis=0)

    return lambda texts: np.array([embed(text) for text in texts])


def show(title, found):
    print(title)
    for distance, number in zip(found[0][0], found[1][0], strict=True):
        if number != -1:  # Fewer than k passages matched.
            print(f"  {1 - distance:.2f}  {number}  {PASSAGES[number][1]}")


parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
parser.add_argument("question", nargs="?", default="I forgot my password")
parser.add_argument("--model", help="an ONNX sentence model on Hugging Face")
arguments = parser.parse_args()
embed = transformer(arguments.model) if arguments.model else trigrams
question = embed([arguments.question])

vectors = embed([text for _, text in PASSAGES.values()])
index = Index(vectors, "cosine", ids=list(PASSAGES), dtype="float16").build()
show("The nearest two:", index.query(question, k=2))

billing = [number for number, (section, _) in PASSAGES.items() if section == "billing"]
show("Only in billing:", index.query(question, k=5, among=billing, pad=True))

PASSAGES[1001] = ("account", "Forgot your password? We can send you a link to sign in.")
index.remove(1001)
index.add(embed([PASSAGES[1001][1]]), ids=[1001])

with tempfile.TemporaryDirectory() as folder:
    index.save(Path(folder, "passages.kin"))
    served = Index.load(Path(folder, "passages.kin"), mmap=True)
    show("Edited, from disk, and at least 0.4 alike:", served.query(question, max_distance=0.6))
    del served  # Windows can't delete a file that is mapped.
