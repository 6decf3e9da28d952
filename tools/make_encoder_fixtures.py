"""Writes assets/known-answers/encoders: a tiny random model of each family, and its vectors from sentence-transformers.

    python tools/make_encoder_fixtures.py

It downloads the published models that it names.
"""

import json
import shutil
import string
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save_file
from sentence_transformers import SentenceTransformer
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors
from transformers import AutoConfig, AutoModel

FOLDER = Path(__file__).resolve().parent.parent / "assets/known-answers/encoders"
PUBLISHED = [
    "sentence-transformers/all-MiniLM-L6-v2",
    "intfloat/e5-small-v2",
    "sentence-transformers/all-mpnet-base-v2",
    "distilbert/distilbert-base-uncased",
    "FacebookAI/roberta-base",
    "FacebookAI/xlm-roberta-base",
]
TEXTS = [
    "",
    " \t\n",
    "🚀🚀📉",
    "up",
    "$ACME beats on revenue, RAISES its outlook by 12.5%",
    "RT @desk: selling $BRK.B before the call &amp; buying later https://example.com/a?b=1",
    "Société Générale: résultats décevants, ÜBERRASCHUNG in İstanbul",
    "株価が上がった 股票 주가",
    "a [SEP] and a <pad> in the text, a\u0000 null, a zero\u200bwidth space and " + "x" * 120,
    " ".join(f"Quarter {n} was {'good' if n % 3 else 'bad'} for the stock." for n in range(90)),
]
SPECIAL = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
ROBERTA_SPECIAL = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]


def write_json(path: Path, value: object) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value) + "\n")


def write_tokenizer(folder: Path, lower_case: bool, longest: int, special: list[str] = SPECIAL) -> int:
    """Returns the size of the vocabulary."""
    letters = string.ascii_letters + string.digits + "é"
    pieces = special + list(string.punctuation + letters)
    # Puts the two halves of the vocabulary in different pages when a test makes bindings small.
    pieces += [f"[unused{index}]" for index in range(200)]
    pieces += [f"##{letter}" for letter in letters] + ["stock", "the"]
    ids = {piece: index for index, piece in enumerate(pieces)}
    tokenizer = Tokenizer(models.WordPiece(ids, unk_token="[UNK]"))
    tokenizer.normalizer = normalizers.BertNormalizer(lowercase=lower_case)
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    first, last = ("[CLS]", "[SEP]") if special == SPECIAL else ("<s>", "</s>")
    tokenizer.post_processor = processors.BertProcessing((last, ids[last]), (first, ids[first]))
    tokenizer.add_special_tokens(special)
    # Published tokenizers carry such settings, and sentence-transformers overrules them.
    tokenizer.enable_padding(length=16)
    tokenizer.enable_truncation(16)
    tokenizer.save(str(folder / "tokenizer.json"), pretty=False)
    write_json(folder / "tokenizer_config.json", {"do_lower_case": lower_case, "model_max_length": longest})
    return len(ids)


def write_bert(folder: Path, dtype: torch.dtype, prefix: str, family: str, **sizes: Any) -> None:
    config = AutoConfig.for_model(family, **sizes)
    config.save_pretrained(folder)
    weights = {}
    options = {} if family == "distilbert" else {"add_pooling_layer": False}
    for name, tensor in AutoModel.from_config(config, **options).named_parameters():  # type: ignore[no-untyped-call]
        # Far from the usual start, at which attention is uniform, biases are zero and GELU is nearly linear.
        spread = 1.5 / tensor.shape[-1] ** 0.5 if tensor.dim() == 2 else 0.2
        weights[prefix + name] = (spread * torch.randn_like(tensor) + name.endswith("LayerNorm.weight")).to(dtype)
    save_file(weights, folder / "model.safetensors", metadata={"format": "pt"})


def write_modules(folder: Path, pooling: dict[str, object], normalise: bool) -> None:
    modules = [("Transformer", ""), ("Pooling", "1_Pooling")] + [("Normalize", "2_Normalize")] * normalise
    listed = [
        {"idx": index, "name": str(index), "path": path, "type": f"sentence_transformers.models.{kind}"}
        for index, (kind, path) in enumerate(modules)
    ]
    write_json(folder / "modules.json", listed)
    write_json(folder / "1_Pooling/config.json", pooling)


def write_tiny(folder: Path) -> None:
    """Heads and an inner layer that do not fill whole quads, and a cased tokenizer behind a lower-casing model."""
    write_modules(folder, {"word_embedding_dimension": 24, "pooling_mode_mean_tokens": True}, normalise=True)
    write_json(folder / "sentence_bert_config.json", {"max_seq_length": 40, "do_lower_case": True})
    words = write_tokenizer(folder, lower_case=False, longest=48)
    sizes = {"hidden_size": 24, "num_attention_heads": 4, "intermediate_size": 38, "num_hidden_layers": 2}
    write_bert(folder, torch.float32, "", "bert", vocab_size=words, max_position_embeddings=48, **sizes)


def write_long(folder: Path) -> None:
    """BERT-base's head and length, which loop longest; half floats; a prompt; and every way of pooling."""
    modes = ["lasttoken", "cls", "max", "mean", "mean_sqrt_len_tokens", "weightedmean"]
    write_modules(folder, {"embedding_dimension": 64, "pooling_mode": modes}, normalise=False)
    usage = {"prompts": {"post": "post: "}, "default_prompt_name": "post"}
    write_json(folder / "config_sentence_transformers.json", usage)
    words = write_tokenizer(folder, lower_case=True, longest=10**30)
    sizes = {"hidden_size": 64, "num_attention_heads": 1, "intermediate_size": 16, "num_hidden_layers": 1}
    write_bert(folder, torch.float16, "bert.", "bert", vocab_size=words, max_position_embeddings=512, **sizes)


def write_roberta(folder: Path) -> None:
    """Byte pairs, positions that skip the padding token, and a tokenizer that is overruled in the older way."""
    write_modules(folder, {"word_embedding_dimension": 16, "pooling_mode_mean_tokens": True}, normalise=False)
    overrides = {"model_max_length": 60, "add_prefix_space": True, "truncation_side": "left"}
    write_json(folder / "sentence_roberta_config.json", {"max_seq_length": 20, "tokenizer_args": overrides})
    merges = [("Ġ", "t"), ("h", "e"), ("Ġt", "he"), ("u", "p"), ("Ġ", "up")]
    pieces = ROBERTA_SPECIAL + sorted(pre_tokenizers.ByteLevel.alphabet()) + ["".join(pair) for pair in merges]
    tokenizer = Tokenizer(models.BPE({piece: index for index, piece in enumerate(pieces)}, merges))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.post_processor = processors.RobertaProcessing(("</s>", 2), ("<s>", 0))
    tokenizer.add_special_tokens(ROBERTA_SPECIAL)
    tokenizer.save(str(folder / "tokenizer.json"), pretty=False)
    sizes = {"hidden_size": 16, "num_attention_heads": 2, "intermediate_size": 8, "num_hidden_layers": 1}
    write_bert(
        folder, torch.float32, "roberta.", "roberta", vocab_size=len(pieces), max_position_embeddings=62, **sizes
    )


def write_distilbert(folder: Path) -> None:
    """A tokenizer that is overruled in the newer way."""
    write_modules(folder, {"word_embedding_dimension": 16, "pooling_mode_cls_token": True}, normalise=False)
    overrides = {"processor_kwargs": {"do_lower_case": True}, "processing_kwargs": {"text": {"max_length": 24}}}
    write_json(folder / "sentence_bert_config.json", overrides)
    words = write_tokenizer(folder, lower_case=False, longest=48)
    sizes = {"dim": 16, "n_heads": 2, "hidden_dim": 8, "n_layers": 2}
    write_bert(folder, torch.float32, "", "distilbert", vocab_size=words, max_position_embeddings=48, **sizes)


def write_mpnet(folder: Path) -> None:
    """Long enough to reach every bucket of distances."""
    write_modules(folder, {"word_embedding_dimension": 16, "pooling_mode_mean_tokens": True}, normalise=True)
    words = write_tokenizer(folder, lower_case=True, longest=200, special=[*ROBERTA_SPECIAL, "[UNK]"])
    sizes = {"hidden_size": 16, "num_attention_heads": 4, "intermediate_size": 8, "num_hidden_layers": 2}
    write_bert(folder, torch.float32, "", "mpnet", vocab_size=words, max_position_embeddings=202, **sizes)


def main() -> None:
    torch.manual_seed(0)
    shutil.rmtree(FOLDER, ignore_errors=True)
    writers = {
        "tiny": write_tiny,
        "long": write_long,
        "roberta": write_roberta,
        "distilbert": write_distilbert,
        "mpnet": write_mpnet,
    }
    for name, write in writers.items():
        write(FOLDER / name)
    write_json(FOLDER / "texts.json", TEXTS)
    vectors = {}
    for name in [*writers, *PUBLISHED]:
        source = name if name in PUBLISHED else str(FOLDER / name)
        model = SentenceTransformer(source, device="cpu", model_kwargs={"dtype": torch.float32})
        vectors[name] = model.encode(TEXTS, convert_to_tensor=True).contiguous()
    save_file(vectors, FOLDER / "vectors.safetensors")


if __name__ == "__main__":
    main()
