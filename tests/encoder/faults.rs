//! A model that is damaged or not supported gets an error that names the file.

use std::fs;
use std::path::Path;

use mansf::gpu::GpuOptions;
use serde_json::json;

use crate::adapters::{NATIVE, open};
use crate::fixtures::{assert_says, copy, edit, encode, fixture, texts};

fn error_after(damage: impl FnOnce(&Path)) -> String {
    let folder = tempfile::tempdir().unwrap();
    copy(&fixture("tiny"), folder.path());
    damage(folder.path());
    encode(&NATIVE, folder.path(), &texts()).unwrap_err().to_string()
}

#[test]
fn settings_that_cannot_be_run_are_refused_by_name() {
    let cases = [
        ("config.json", "model_type", json!("t5"), ["config.json", "t5"]),
        (
            "sentence_bert_config.json",
            "tokenizer_args/do_basic_tokenize",
            json!(false),
            ["sentence_bert", "do_basic_tokenize"],
        ),
        (
            "sentence_bert_config.json",
            "config_kwargs/num_hidden_layers",
            json!(1),
            ["sentence_bert", "num_hidden_layers"],
        ),
        (
            "sentence_bert_config.json",
            "processing_kwargs/text/truncation",
            json!(false),
            ["sentence_bert", "text.truncation"],
        ),
        ("config.json", "hidden_act", json!("relu"), ["config.json", "relu"]),
        ("config.json", "position_embedding_type", json!("relative_key"), ["config.json", "relative_key"]),
        ("config.json", "num_attention_heads", json!(0), ["config.json", "num_attention_heads"]),
        ("config.json", "num_attention_heads", json!(5), ["config.json", "5 heads"]),
        ("config.json", "vocab_size", json!(9000), ["model.safetensors", "[9000, 24]"]),
        ("config.json", "intermediate_size", json!(40), ["model.safetensors", "[38, 24]"]),
        ("config.json", "num_hidden_layers", json!(3), ["model.safetensors", "layer.2"]),
        ("modules.json", "2/type", json!("sentence_transformers.models.Dense"), ["modules.json", "Dense"]),
        ("modules.json", "1/path", json!("../other"), ["modules.json", "../other"]),
        ("1_Pooling/config.json", "pooling_mode", json!("median"), ["1_Pooling", "median"]),
        ("sentence_bert_config.json", "max_seq_length", json!(1), ["sentence_bert_config.json", "no room"]),
        ("tokenizer.json", "model/vocab/the", json!(5000), ["tokenizer.json", "5000"]),
        ("tokenizer.json", "post_processor", json!(null), ["tokenizer.json", "number of tokens"]),
        ("tokenizer.json", "model", json!(7), ["tokenizer.json", "model"]),
    ];
    for (file, path, value, says) in cases {
        assert_says(&error_after(|folder| edit(&folder.join(file), path, value)), &says);
    }
}

#[test]
fn a_truncated_or_missing_file_is_named() {
    let needed = ["config.json", "tokenizer.json", "model.safetensors", "1_Pooling/config.json"];
    for file in needed.into_iter().chain(["modules.json", "sentence_bert_config.json", "tokenizer_config.json"]) {
        let bytes = fs::read(fixture("tiny").join(file)).unwrap();
        assert_says(&error_after(|folder| fs::write(folder.join(file), &bytes[..bytes.len() / 2]).unwrap()), &[file]);
    }
    for file in needed {
        assert_says(&error_after(|folder| fs::remove_file(folder.join(file)).unwrap()), &[file, "lacks"]);
    }
}

#[test]
fn weights_that_are_not_finite_or_overflow_are_refused() {
    for value in [f32::NAN, f32::MAX] {
        let mut bytes = fs::read(fixture("tiny/model.safetensors")).unwrap();
        bytes.as_rchunks_mut().1.iter_mut().rev().take(2000).for_each(|float| *float = value.to_le_bytes());
        let error = error_after(|folder| fs::write(folder.join("model.safetensors"), bytes).unwrap());
        assert_says(&error, &["model.safetensors", "not finite"]);
    }
}

#[test]
fn a_model_that_does_not_fit_the_adapter_is_refused() {
    let small = [(Some(4096), None), (None, Some(4096))];
    for (binding_limit, memory_limit) in small {
        let gpu = open(GpuOptions { binding_limit, memory_limit, ..GpuOptions::default() });
        assert_says(&encode(&gpu, fixture("tiny"), &texts()).unwrap_err().to_string(), &["encoder is too large"]);
    }
}
