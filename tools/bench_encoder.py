"""Times mansf's sentence encoder and sentence-transformers on the same texts. It prints a line of JSON a precision.

    python tools/bench_encoder.py stocknet/tweet/raw --device cuda --texts 50000 --precisions f32 f16

Both sides tokenize, encode in the same precision and bring the vectors to the host; neither loads the model or uses a
cache while it is timed. sentence-transformers gets the best of several batch sizes. A `ratio` above 1 means mansf is
faster. `f16` is mansf's `--half`, which fails on an adapter that lacks it or computes wrong answers with it.
"""

import argparse
import json
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import torch
from sentence_transformers import SentenceTransformer

from compare_speed import OUR_BINARY, Result, cause, check_adapter, positive, refuse_software

DTYPES = {"f32": torch.float32, "f16": torch.float16}
# Below this cosine between the two sides' vectors, they did not compute the same thing.
LEAST_COSINE = 0.99


def sample_texts(posts: Path, count: int) -> list[str]:
    files = [posts] if posts.is_file() else [path for path in posts.rglob("*") if path.is_file()]
    texts = sorted({json.loads(line)["text"] for path in files for line in path.read_bytes().splitlines() if line})
    return random.Random(0).sample(texts, min(count, len(texts)))


def time_mansf(texts: list[str], precision: str, options: argparse.Namespace) -> Result:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "texts.json"
        path.write_text(json.dumps(texts))
        command = [str(options.mansf), "bench", "--encoder", options.model, "--texts", str(path)]
        command += ["--epochs", str(options.repeats), "--json", *(["--half"] if precision == "f16" else [])]
        # It stays in our process group, so that whatever stops this script stops it too.
        finished = subprocess.run(command, capture_output=True, text=True, check=False)
    if finished.returncode:
        return {"error": cause(finished.stderr, finished.returncode)}
    result: Result = json.loads(finished.stdout)
    refuse_software(result["adapter"], options.device)
    return result


def time_python(model: SentenceTransformer, texts: list[str], batch_size: int, repeats: int) -> float:
    model.encode(texts[:batch_size], batch_size=batch_size)
    seconds = []
    for _ in range(repeats):
        started = time.perf_counter()
        model.encode(texts, batch_size=batch_size)
        seconds.append(time.perf_counter() - started)
    return statistics.median(seconds)


def compare(texts: list[str], precision: str, options: argparse.Namespace) -> Result:
    ours = time_mansf(texts, precision, options)
    if "error" in ours:
        return ours
    if not ours["precision"].startswith(precision):
        return {"error": f"mansf encoded in {ours['precision']}"}
    model = SentenceTransformer(options.model, device=options.device).to(DTYPES[precision])
    theirs = {size: time_python(model, texts, size, options.repeats) for size in options.batch_sizes}
    expected = model.encode(texts[: len(ours["vectors"])], convert_to_tensor=True).float().cpu()
    cosine = torch.cosine_similarity(torch.tensor(ours["vectors"]), expected).min().item()
    if not cosine >= LEAST_COSINE:
        return {"error": f"the two sides' vectors differ: their least cosine is {cosine:.4f}"}
    seconds = statistics.median(ours["seconds"])
    return {
        "model": options.model,
        "texts": len(texts),
        "precision": ours["precision"],
        "adapter": ours["adapter"],
        "device": torch.cuda.get_device_name() if options.device == "cuda" else f"{torch.get_num_threads()} threads",
        "mansf_seconds": seconds,
        "python_seconds_by_batch_size": theirs,
        "ratio": min(theirs.values()) / seconds,
        "least_cosine": cosine,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("posts", type=Path, help="JSON lines with a `text`, or a folder of such files")
    parser.add_argument("--model", default="sentence-transformers/all-MiniLM-L6-v2")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--texts", type=positive, default=1000, help="how many distinct texts to draw")
    parser.add_argument("--repeats", type=positive, default=3)
    parser.add_argument("--batch-sizes", type=positive, nargs="+", default=[32, 128, 512])
    parser.add_argument("--precisions", nargs="+", choices=DTYPES, default=["f32"])
    parser.add_argument("--mansf", type=Path, default=OUR_BINARY)
    options = parser.parse_args()
    check_adapter(options.mansf, options.device)
    texts = sample_texts(options.posts, options.texts)
    if not texts:
        parser.error(f"{options.posts} holds no texts")

    errors = []
    for precision in options.precisions:
        report = compare(texts, precision, options)
        if "error" in report:
            errors.append(f"{precision} failed: {report['error']}")
        else:
            print(json.dumps(report), flush=True)
    sys.exit("; ".join(errors) or 0)


if __name__ == "__main__":
    main()
