//! StockNet's run folder and its word vectors.

use mansf::train::read_weights;

use crate::Shell;

const TRAIN: &str = "train data --model stocknet --hidden 10 --word-hidden 9 --epochs 2";

#[test]
fn its_config_gives_the_same_bytes_again_and_predict_repeats_its_test_days() {
    let shell = Shell::with_market();
    shell.run(&format!("{TRAIN} --word-width 6 --out first"));
    shell.run("train --config first/config.toml --out second");
    for file in ["config.toml", "model.safetensors", "vocabulary.txt", "predictions.csv", "run.json"] {
        assert!(shell.read(&format!("first/{file}")) == shell.read(&format!("second/{file}")), "{file}");
    }
    let stored = shell.text("first/predictions.csv");
    let target = |line: Option<&str>| line.unwrap().split(',').nth(1).unwrap().to_owned();
    let (from, to) = (target(stored.lines().nth(1)), target(stored.lines().last()));
    assert_eq!(shell.run(&format!("predict first --from {from} --to {to}")), stored);
}

#[test]
fn glove_vectors_are_taken_frozen_and_not_needed_to_predict() {
    let shell = Shell::with_market();
    shell.write("glove.txt", "the 0 0 0 0 0\nBullish 0.5 -1 2e-1 3 4\r\n\nsell 1 2 3 4 5\n");
    shell.run(&format!("{TRAIN} --word-vectors glove.txt --out run"));
    let table = &read_weights(&shell.path().join("run/model.safetensors")).unwrap().0["words.weight"];
    let vocabulary = shell.text("run/vocabulary.txt");
    assert_eq!(table.shape, [vocabulary.lines().count(), 5]);
    let row = vocabulary.lines().position(|word| word == "bullish").unwrap();
    assert_eq!(table.values[5 * row..][..5], [0.5, -1.0, 0.2, 3.0, 4.0]);

    let cases =
        [("buy 1 2\nsell 1\n", "glove.txt:2"), ("buy 1 2\nsell 1 nan\n", "glove.txt:2"), ("zzz 1\n", "none of")];
    for (text, cause) in cases {
        shell.write("glove.txt", text);
        shell.refuses(&format!("{TRAIN} --word-vectors glove.txt --out other"), &[cause]);
    }
    assert_eq!(shell.run("predict run").lines().count(), 9);
}

#[test]
fn a_model_of_posts_alone_refuses_a_market_without_any() {
    let shell = Shell::with_market();
    std::fs::remove_file(shell.path().join("data/posts.jsonl")).unwrap();
    for model in ["text", "stocknet-fundamental"] {
        shell.refuses(&format!("train data --model {model} --out run"), &[model, "only posts"]);
    }
    shell.run(&format!("{TRAIN} --word-width 6 --out run"));
    assert_eq!(shell.run("predict run").lines().count(), 9);
}
