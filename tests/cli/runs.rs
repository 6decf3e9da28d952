//! Training, the run folder, and predicting.

use std::fs;
use std::path::Path;

use mansf::check::Finding;
use mansf::gpu::{GpuOptions, KernelTarget};
use mansf::train::read_weights;
use mansf::{Gpu, Run, Targets};

use crate::{Shell, assert_refusal};

const TRAIN: &str = "train data --hidden 10 --heads 3 --epochs 2";

#[test]
fn the_demo_comes_within_five_points_of_the_best_accuracy() {
    let shell = Shell::new();
    let demo = shell.json("demo");
    let (accuracy, best) = (demo["test"]["accuracy"].as_f64().unwrap(), demo["best_accuracy"].as_f64().unwrap());
    assert!(best > 0.8 && accuracy > best - 0.05, "{accuracy} of {best}");

    let tomorrow = shell.run("predict runs/demo");
    assert_eq!(tomorrow.lines().next(), Some("as_of,target_date,ticker,p_up,score"));
    assert_eq!(tomorrow.lines().filter(|line| line.contains(",2021-07-19,")).count(), 48);
}

#[test]
fn a_runs_config_gives_the_same_bytes_again_and_predict_repeats_its_test_days() {
    let shell = Shell::with_market();
    shell.run(&format!("{TRAIN} --out first --seed 3 --graph sector --labels sign"));
    shell.run("train --config first/config.toml --out second");
    for file in ["config.toml", "model.safetensors", "predictions.csv", "run.json"] {
        assert!(shell.read(&format!("first/{file}")) == shell.read(&format!("second/{file}")), "{file}");
    }
    shell.run("train --config first/config.toml --out third --seed 4");
    assert!(shell.read("first/model.safetensors") != shell.read("third/model.safetensors"));

    let stored = shell.text("first/predictions.csv");
    let target = |line: Option<&str>| line.unwrap().split(',').nth(1).unwrap().to_owned();
    let (from, to) = (target(stored.lines().nth(1)), target(stored.lines().last()));
    assert_eq!(shell.run(&format!("predict first --from {from} --to {to}")), stored);
}

#[test]
fn the_weights_have_the_names_and_shapes_of_pytorchs_state_dict() {
    let shell = Shell::with_market();
    shell.run("train data --hidden 5 --heads 2 --epochs 1 --out run");
    let theirs = Path::new(env!("CARGO_MANIFEST_DIR")).join("assets/known-answers/models/no-posts/model.safetensors");
    let [ours, theirs] = [shell.path().join("run/model.safetensors"), theirs].map(|path| {
        Vec::from_iter(read_weights(&path).unwrap().0.into_iter().map(|(name, array)| (name, array.shape)))
    });
    assert_eq!(ours, theirs);
}

#[test]
fn several_seeds_stop_and_predict_as_each_would_alone() {
    let shell = Shell::with_market();
    let train = "train data --hidden 10 --heads 3 --epochs 12 --patience 2 --learning-rate 0.01";
    let all = shell.json(&format!("{train} --seeds 3 --out all"));
    let p_up = |run: &str| shell.json(&format!("predict {run}"))[0]["p_up"].as_f64().unwrap();
    let (mut sum, mut lengths) = (0.0, Vec::new());
    for seed in 0..3 {
        let alone = shell.json(&format!("{train} --seed {seed} --out {seed}"))["seeds"][0].clone();
        assert_eq!(alone, all["seeds"][seed]);
        assert!(
            shell.read(&format!("{seed}/model.safetensors"))
                == shell.read(&format!("all/seed-{seed}/model.safetensors"))
        );
        let (best, length) = (alone["best_epoch"].as_u64().unwrap(), alone["epochs"].as_array().unwrap().len() as u64);
        assert_eq!(length, 12.min(best + 2));
        lengths.push(length);
        sum += p_up(&seed.to_string());
    }
    assert!(lengths.iter().any(|&length| length != lengths[0]), "all seeds stopped together: {lengths:?}");
    assert!((p_up("all") - sum / 3.0).abs() < 1e-6);
}

#[test]
fn a_run_is_replaced_only_when_asked_and_other_folders_never() {
    let shell = Shell::with_market();
    shell.run(&format!("{TRAIN} --out run --seeds 2"));
    shell.write("run/notes.txt", "mine");
    let metrics = shell.read("run/metrics.json");
    shell.refuses(&format!("{TRAIN} --out run"), &["run", "--overwrite"]);
    shell.refuses("demo --out run", &["run"]);
    shell.refuses(&format!("{TRAIN} --out data --overwrite"), &["data", "other than a run"]);
    assert_eq!(shell.read("run/metrics.json"), metrics);

    shell.run(&format!("{TRAIN} --out run --overwrite"));
    let mut files: Vec<_> =
        fs::read_dir(shell.path().join("run")).unwrap().map(|entry| entry.unwrap().file_name()).collect();
    files.sort();
    let expected = [
        ".lock",
        "config.toml",
        "metrics.json",
        "model.safetensors",
        "notes.txt",
        "predictions.csv",
        "relations.csv",
        "run.json",
    ];
    assert_eq!(files, expected);
}

#[test]
fn bad_input_is_named_and_leaves_no_run() {
    let shell = Shell::with_market();
    shell.refuses("train nowhere --out run", &["nowhere"]);
    shell.refuses("train data --out run --hidden 0", &["hidden must be from 1 to 256"]);
    shell.refuses("train data --out run --learning-rate nan", &["--learning-rate must be"]);
    shell.refuses("train data --out run --lookback 58", &["data", "too few days"]);
    shell.refuses("train data --out run --adapter nonesuch", &["nonesuch", "this machine has 0: "]);
    shell.write("bad.toml", "data = \"data\"\n[model]\nhiden = 8\n");
    shell.refuses("train --config bad.toml --out run", &["bad.toml:3", "hiden"]);
    for (row, cause) in [("2024-01-33,2,1,1.5", "not a date"), ("2024-01-03,2,1,much", "much")] {
        shell.write("data/prices/BAD.csv", format!("Date,High,Low,Close\n2024-01-02,2,1,1.5\n{row}\n"));
        shell.refuses("train data --out run", &["BAD.csv:3", cause]);
    }
    assert!(!shell.path().join("run").exists());
}

#[test]
fn a_damaged_or_newer_run_is_refused_by_name() {
    let shell = Shell::with_market();
    shell.run(&format!("{TRAIN} --out run"));
    shell.refuses("predict data", &["data", "not a run folder"]);
    shell.refuses("predict run --from 1999-01-01 --to 1999-12-31", &["nothing to predict"]);
    shell.write("run/config.toml", shell.text("run/config.toml").replace("hidden = 10", "hidden = 12"));
    shell.refuses("predict run", &["price_gru.weight_ih_l0", "[30, 3]"]);
    shell.write("run/model.safetensors", &shell.read("run/model.safetensors")[..9000]);
    shell.refuses("predict run", &["model.safetensors", "not whole"]);
    shell.write("run/run.json", r#"{"format": 99}"#);
    shell.refuses("predict run", &["run.json", "format 99"]);
    shell.write("run/run.json", r#"{"experiment": "of another program"}"#);
    shell.refuses("predict run", &["run.json", "not written by mansf"]);
}

#[test]
fn a_run_that_was_moved_with_its_data_predicts_alike_with_other_kernels() {
    let shell = Shell::with_market();
    shell.run(&format!("{TRAIN} --out run"));
    let tomorrow = shell.run("predict run");
    for name in ["run", "data"] {
        fs::rename(shell.path().join(name), shell.path().join(format!("moved-{name}"))).unwrap();
    }
    shell.refuses("predict moved-run", &["no such folder", "--data"]);
    assert_eq!(shell.run("predict moved-run --data moved-data"), tomorrow);

    let run = Run::open(&shell.path().join("moved-run")).unwrap();
    let market = run.read_market(Some(&shell.path().join("moved-data"))).unwrap();
    let options = GpuOptions { portable: true, target: Some(KernelTarget::Gpu), ..GpuOptions::default() };
    let others = run.predict(&Gpu::with_options(&options).unwrap(), &market, Targets::Tomorrow).unwrap();
    let own: Vec<f32> = tomorrow.lines().skip(1).map(|row| row.rsplit(',').next().unwrap().parse().unwrap()).collect();
    assert!(Finding::of_values("p_up", &Vec::from_iter(others.iter().map(|one| one.p_up)), &own).passed);
}

/// Every later release must open these, so they are never written again.
#[test]
fn runs_of_every_format_open_whole() {
    let shell = Shell::new();
    let json = |arguments: String| {
        let mut command = shell.command(&format!("{arguments} --json"));
        let output = command.current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures")).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        serde_json::from_slice::<serde_json::Value>(&output.stdout).unwrap()
    };
    for (run, stored) in [
        ("format-1/man-sf", include_str!("../fixtures/format-1/man-sf/predictions.csv")),
        ("format-1/stocknet", include_str!("../fixtures/format-1/stocknet/predictions.csv")),
        ("format-2/man-sf", include_str!("../fixtures/format-2/man-sf/predictions.csv")),
        ("format-3/ranking", include_str!("../fixtures/format-3/ranking/predictions.csv")),
    ] {
        // In format 2, one prediction is for a day on which its stock has no bar.
        // In format 3, the last day's horizon has not passed.
        let unscored = [0, 1, 4][usize::from(run.as_bytes()["format-".len()] - b'1')];
        let scored = stored.lines().count() - 1 - unscored;
        assert_eq!(json(format!("evaluate {run}"))["predictions"], scored);
        // In the walk-forward run, these rows are of different folds.
        for row in [stored.lines().nth(1), stored.lines().last()] {
            let cells: Vec<_> = row.unwrap().split(',').collect();
            let p_up = json(format!("explain {run} {} {}", cells[2], cells[1]))["p_up"].as_f64().unwrap();
            assert!((p_up - cells[3].parse::<f64>().unwrap()).abs() < 1e-5, "{run}: {p_up} for {cells:?}");
        }
    }
}

#[test]
fn a_ticker_that_looks_like_a_formula_stays_text() {
    let shell = Shell::with_market();
    let first = fs::read_dir(shell.path().join("data/prices")).unwrap().next().unwrap().unwrap().path();
    fs::copy(&first, first.with_file_name("=1+1.csv")).unwrap();
    shell.run(&format!("{TRAIN} --out run"));
    assert!(shell.run("predict run").contains(",'=1+1,"));
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "only Linux has no adapter without a Vulkan driver")]
fn without_an_adapter_it_says_how_to_get_one() {
    let shell = Shell::new();
    assert!(shell.json("adapters")[0]["name"].is_string());
    let mut command = shell.command("adapters");
    command.envs(["VK_ICD_FILENAMES", "VK_DRIVER_FILES"].map(|name| (name, shell.path().join("none.json"))));
    assert_refusal(command, &["no Vulkan, Metal or DX12 adapter", "mesa-vulkan-drivers"]);
}

#[test]
#[ignore = "needs MANSF_DATA"]
fn stocknet_trains_and_predicts_tomorrow() {
    let data = std::env::var("MANSF_DATA").expect("MANSF_DATA names the folder of real data");
    let shell = Shell::new();
    let metrics =
        shell.json(&format!("train {data}/stocknet --graph {data}/stocknet-relations.csv --out run --epochs 1"));
    assert_eq!(metrics["test_samples"], 3720);
    assert!(metrics["dispatches_per_step"].as_u64().unwrap() <= 32);
    assert!((0.45..0.58).contains(&metrics["test"]["accuracy"].as_f64().unwrap()), "{metrics}");
    assert_eq!(shell.run("predict run").lines().filter(|line| line.starts_with("2017-09-01,2017-09-05,")).count(), 88);
}
