//! Stopping a training, and going on with it.

use std::collections::BTreeMap;
use std::fs;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::Value;

use crate::{Shell, assert_refusal, copy};

pub const TRAIN: &str = "train data --hidden 10 --heads 3";
const SEED_FILE: &str = "run/mansf-checkpoint/seeds/fit-1-seed-0.safetensors";

/// Every file of a run, less the times that it measured.
fn contents(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let mut files = BTreeMap::new();
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        let name = PathBuf::from(entry.file_name());
        if entry.path().is_dir() {
            files.extend(contents(&entry.path()).into_iter().map(|(within, bytes)| (name.join(within), bytes)));
        } else {
            files.insert(name, fs::read(entry.path()).unwrap());
        }
    }
    if let Some(bytes) = files.get_mut(Path::new("metrics.json")) {
        let mut metrics: Value = serde_json::from_slice(bytes).unwrap();
        (metrics["seconds"], metrics["epoch_seconds"]) = Default::default();
        *bytes = metrics.to_string().into_bytes();
    }
    files
}

/// Sets the tensors whose names start so to the largest float.
fn inflate(file: &mut [u8], start: &str) {
    let (length, header) = safetensors::SafeTensors::read_metadata(file).unwrap();
    for (_, tensor) in header.tensors().into_iter().filter(|(name, _)| name.starts_with(start)) {
        let values = &mut file[8 + length..][tensor.data_offsets.0..tensor.data_offsets.1];
        values.chunks_mut(4).for_each(|value| value.copy_from_slice(&f32::MAX.to_le_bytes()));
    }
}

impl Shell {
    /// Starts a command, and returns once it has said `words`.
    fn start_until(&self, arguments: &str, words: &str) -> Child {
        let mut child = self.command(arguments).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
        let mut said = Vec::new();
        let mut lines = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
        assert!(lines.any(|line| said.push_mut(line).contains(words)), "{arguments}: {said:?}");
        child
    }

    /// Leaves a checkpoint of one seed in `run`, and returns its epochs.
    pub fn interrupt(&self, arguments: &str) -> usize {
        let mut child =
            self.start_until(&format!("{arguments} --epochs 10000 --patience 10000 --out run"), "epoch  1/");
        child.kill().unwrap();
        child.wait().unwrap();
        let bytes = self.read(SEED_FILE);
        let header = safetensors::SafeTensors::read_metadata(&bytes).unwrap().1;
        let history: Value = serde_json::from_str(&header.metadata().as_ref().unwrap()["history"]).unwrap();
        history["epochs"].as_array().unwrap().len()
    }

    /// Resumes `run` for a few epochs beyond `done`, and compares it with an unbroken one.
    pub fn assert_resumes(&self, arguments: &str, done: usize) {
        let epochs = format!("--epochs {}", done + 2);
        let output = self.command(&format!("train --resume --out run {epochs}")).output().unwrap();
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success() && said.contains("resuming after epoch"), "{said}");
        assert!(said.contains("started with 10000 epochs") && !said.contains("epoch  1/"), "{said}");
        self.run(&format!("{arguments} {epochs} --patience 10000 --out unbroken --overwrite"));
        assert!(contents(&self.path().join("run")) == contents(&self.path().join("unbroken")), "{arguments}");
    }
}

#[test]
fn fifty_kills_at_random_times_change_no_byte() {
    let shell = Shell::with_market();
    let settings = "--model price-gcn --hidden 10 --epochs 5 --patience 2 --seeds 2 --average 2 --learning-rate 0.01";
    let walk = format!("walk-forward data {settings} --graph correlation --every 6 --final");
    shell.run(&format!("{TRAIN} --epochs 1 --seeds 3 --out old"));
    let mut unbroken = shell.start_until(&format!("{walk} --out unbroken"), "training from");
    let started = Instant::now();
    assert!(unbroken.wait().unwrap().success());
    let (mut whole, expected) = (started.elapsed(), contents(&shell.path().join("unbroken")));

    let (run, mut random) = (shell.path().join("run"), ChaCha8Rng::seed_from_u64(0));
    let (mut kills, mut with_epochs) = (0, 0);
    while kills < 50 {
        // Each round replaces a run of another shape, and is killed until it gets through.
        _ = fs::remove_dir_all(&run);
        copy(&shell.path().join("old"), &run);
        for attempt in 0.. {
            let mut child = shell.start_until(&format!("{walk} --out run --overwrite --resume"), "training from");
            if kills < 50 {
                let (started, delay) = (Instant::now(), whole.mul_f64(random.random_range(0.0..1.0)));
                while started.elapsed() < delay && child.try_wait().unwrap().is_none() {
                    std::thread::sleep(Duration::from_micros(300));
                }
                // The first run may have waited for the driver to compile.
                if attempt == 0 && started.elapsed() < delay {
                    whole = started.elapsed();
                }
                child.kill().unwrap();
            }
            // Where there are no signals, a killed process ends with 1, as a failed one does.
            match child.wait().unwrap().code() {
                Some(0) => break,
                code => assert!(kills < 50 && (code.is_none() || cfg!(windows)), "it failed with {code:?}"),
            }
            kills += 1;
            with_epochs += usize::from(run.join("mansf-checkpoint/seeds").exists());
            if let Err(error) = mansf::Run::open(&run) {
                assert!(error.to_string().contains("unfinished"), "{error}");
            }
        }
        assert!(contents(&run) == expected, "after {kills} kills: {:?}", contents(&run).keys());
    }
    assert!(with_epochs > 0);
}

#[test]
fn each_kind_of_layer_resumes_to_the_same_bytes() {
    let shell = Shell::with_market();
    shell.write("words.txt", "the 0.1 0.2\nup 0.3 0.4\ntoday 0.5 0.1\n<unk> 0 1\n");
    let stocknet = "train data --model stocknet --hidden 10 --word-hidden 9";
    for train in [
        &format!("{TRAIN} --average 3 --weight-decay 0.01"),
        &format!("{TRAIN} --model attention"),
        "train data --model text-gcn --hidden 10",
        &format!("{stocknet} --word-width 6"),
        &format!("{stocknet} --word-vectors words.txt"),
    ] {
        shell.assert_resumes(train, shell.interrupt(train));
        fs::remove_dir_all(shell.path().join("run")).unwrap();
    }
}

#[test]
fn resuming_says_what_has_changed() {
    let shell = Shell::with_market();
    let done = shell.interrupt(TRAIN);
    let kept = contents(&shell.path().join("run"));
    shell.refuses("predict run", &["unfinished", "train with --resume and --out run"]);
    shell.refuses(&format!("{TRAIN} --out run"), &["unfinished", "--resume", "--overwrite"]);
    shell.refuses("train --resume --out none", &["no run to resume"]);
    let resume = "train --resume --out run";
    shell.refuses(&format!("{resume} --hidden 12 --graph none"), &["hidden is 10 and not 12", "graph is"]);

    let without_line = |file: &str, line: usize| {
        let text = shell.text(file);
        text.replacen(&format!("{}\n", text.lines().nth(line).unwrap()), "", 1)
    };
    for (file, changed, cause) in [
        ("data/prices/ZAAB.csv", without_line("data/prices/ZAAB.csv", 20), "dates have changed (ZAAB)"),
        ("data/posts.jsonl", without_line("data/posts.jsonl", 200), "posts have changed (ZAA"),
        ("data/relations.csv", without_line("data/relations.csv", 1), "edges have changed"),
        ("data/prices/ZAAC.csv", "Date,High,Low,Close\n".into(), "stocks have gone (ZAAC)"),
        ("run/mansf-checkpoint/start.json", r#"{"format": 99}"#.into(), "format 99"),
        (SEED_FILE, "cut".into(), "fit-1-seed-0.safetensors: not whole"),
    ] {
        let original = shell.read(file);
        shell.write(file, changed);
        shell.refuses(resume, &[cause]);
        shell.write(file, original);
    }
    assert!(contents(&shell.path().join("run")) == kept);

    shell.assert_resumes(TRAIN, done);
    let finished = shell.json(resume);
    assert_eq!(finished["seeds"][0]["epochs"].as_array().unwrap().len(), done + 2);
    shell.refuses(&format!("{resume} --seed 1"), &["has finished", "seed is 0 and not 1"]);
}

#[test]
fn one_process_at_a_time_writes_a_run_and_the_old_one_predicts_meanwhile() {
    let shell = Shell::with_market();
    shell.run(&format!("{TRAIN} --epochs 1 --out run"));
    let tomorrow = shell.run("predict run");
    let mut writer =
        shell.start_until(&format!("{TRAIN} --epochs 10000 --patience 10000 --out run --overwrite"), "epoch  1/");
    let others = ["train data --out run --overwrite", "train --out run --resume", "report run", "predict run"];
    let [overwrite, resume, report, predict] = others.map(|other| shell.command(other).output().unwrap());
    writer.kill().unwrap();
    writer.wait().unwrap();
    for refused in [overwrite, resume, report] {
        let said = String::from_utf8_lossy(&refused.stderr);
        assert!(!refused.status.success() && said.contains("run: another process is writing"), "{said}");
    }
    assert_eq!(predict.stdout, tomorrow.as_bytes());
    shell.run("report run");
}

/// Every later release must go on with it, so it is never written again.
#[test]
fn a_checkpoint_of_format_1_resumes() {
    let shell = Shell::new();
    copy(Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/format-1")), shell.path());
    let epochs = shell.json("train --resume --out unfinished")["seeds"][0]["epochs"].clone();
    let fresh = shell.json("train data --graph data/relations.csv --config unfinished/config.toml --out fresh")["seeds"][0]["epochs"].clone();
    let last_loss = |epochs: &Value| epochs.as_array().unwrap().last().unwrap()["loss"].as_f64().unwrap();
    assert!((last_loss(&epochs) - last_loss(&fresh)).abs() < 1e-4, "{epochs} and {fresh}");
}

#[test]
fn a_loss_that_is_not_a_number_keeps_the_checkpoint_and_writes_no_run() {
    let shell = Shell::with_market();
    let done = shell.interrupt(TRAIN);
    // Adam's next step then throws the weights beyond what floats hold.
    let mut bytes = shell.read(SEED_FILE);
    inflate(&mut bytes, "means/");
    shell.write(SEED_FILE, &bytes);
    shell.refuses("train --resume --out run", &[&format!("not a number in epoch {}", done + 1)]);
    assert!(shell.read(SEED_FILE) == bytes && !shell.path().join("run/predictions.csv").exists());

    shell.run(&format!("train --resume --out run --epochs {done}"));
    assert!(!shell.run("predict run").to_lowercase().contains("nan"));
}

#[test]
fn weights_that_overflow_give_an_error_and_no_prediction() {
    let shell = Shell::with_market();
    shell.run("train data --model price --hidden 10 --epochs 1 --out run");
    let mut bytes = shell.read("run/model.safetensors");
    inflate(&mut bytes, "skip.");
    shell.write("run/model.safetensors", bytes);
    for command in ["predict run", "predict run --out tomorrow.csv", "explain run ZAAA", "report run"] {
        shell.refuses(command, &["not a number"]);
    }
    assert!(!shell.path().join("tomorrow.csv").exists());
}

#[test]
#[cfg_attr(not(unix), ignore = "the limit on a file's size is set by a Unix shell")]
fn a_full_disk_keeps_the_checkpoint() {
    let shell = Shell::with_market();
    // Posts would need a temporary file first.
    fs::remove_file(shell.path().join("data/posts.jsonl")).unwrap();
    let train = "train data --model price --hidden 4";
    let done = shell.interrupt(train);
    for (epochs, file) in [(done + 1, SEED_FILE), (done, "run/mansf-checkpoint/run/")] {
        let resume = shell.with_full_disk(&format!("train --resume --out run --epochs {epochs}"));
        assert_refusal(resume, &[file, "File too large"]);
    }
    shell.assert_resumes(train, done);
}
