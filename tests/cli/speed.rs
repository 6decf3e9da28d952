//! That `bench` and `profile` report what they say. No test here judges a time.

use mansf::Gpu;
use mansf::gpu::GpuOptions;
use mansf::sentence::{Runner, SentenceModel};
use serde_json::{Value, json};

use crate::Shell;

const SHAPE: &str =
    "--stocks 9 --days 20 --posts-per-day 2 --degree 3 --embedding 10 --batch-days 8 --hidden 10 --heads 3";

#[test]
fn bench_reports_on_the_market_that_it_exports() {
    let shell = Shell::new();
    let timing = shell.json(&format!("bench {SHAPE} --epochs 1 --seeds 2"));
    let number = |key: &str| timing[key].as_f64().unwrap();
    assert!((number("stock_days_per_second") * number("epoch_seconds") - 9.0 * 20.0 * 2.0).abs() < 1e-6);
    assert_eq!((number("steps"), number("seeds_together")), (3.0, 2.0));
    assert_eq!(timing["predict_days"], 20);
    let longer = shell.json("bench --model price --hidden 4 --stocks 2 --days 70 --degree 1 --epochs 1");
    assert_eq!(longer["predict_days"], 64);

    shell.run(&format!("bench {SHAPE} --export market"));
    shell.refuses(&format!("bench {SHAPE} --export market"), &["market", "exists"]);
    let bytes = shell.read("market");
    let market = safetensors::SafeTensors::deserialize(&bytes).unwrap();
    let counts: Vec<i32> = bytemuck::pod_collect_to_vec(market.tensor("counts").unwrap().data());
    assert_eq!((counts.len(), f64::from(counts.iter().sum::<i32>())), (24 * 9, number("posts")));
    assert_eq!(market.tensor("embeddings").unwrap().shape(), [number("posts") as usize, 10]);
}

#[test]
fn bench_times_each_pass_of_an_encoder_and_gives_the_first_vectors() {
    let shell = Shell::new().with_encoder();
    let texts: Vec<_> = (0..70).map(|n| format!("{} {n}", "up ".repeat(n % 7))).collect();
    shell.write("texts.json", json!(texts).to_string());
    let bench = "bench --encoder model --texts texts.json";
    let timing = shell.json(&format!("{bench} --epochs 2"));
    assert_eq!(Vec::from_iter(timing.as_object().unwrap().keys()), ["adapter", "precision", "seconds", "vectors"]);
    let seconds: Vec<f64> = serde_json::from_value(timing["seconds"].clone()).unwrap();
    assert!(seconds.len() == 2 && seconds.iter().all(|&seconds| seconds > 0.0), "{seconds:?}");

    let (adapter, portable) = (std::env::var("MANSF_ADAPTER").ok(), std::env::var_os("MANSF_PORTABLE").is_some());
    let gpu = Gpu::with_options(&GpuOptions { adapter, portable, ..GpuOptions::default() }).unwrap();
    let model = SentenceModel::open(shell.path().join("model").to_str().unwrap(), &mut |_| {}).unwrap();
    let vectors: Vec<Vec<f32>> = serde_json::from_value(timing["vectors"].clone()).unwrap();
    assert_eq!(vectors, Runner::new(&gpu, &model).unwrap().encode(&texts[..64]).unwrap());
    assert_eq!(timing["adapter"], gpu.adapter().to_string());
    assert!(shell.run(bench).starts_with("texts       70\nprecision   f32\npasses      3\n"));

    shell.refuses(&format!("{bench} --epochs 0"), &["epochs must be"]);
    for (texts, cause) in [("[]", "no texts"), ("[1]", "not a JSON list of texts")] {
        shell.write("texts.json", texts);
        shell.refuses(bench, &["texts.json", cause]);
    }
    for misuse in ["bench --encoder model", "bench --texts texts.json", &format!("{bench} --export market")] {
        assert_eq!(shell.command(misuse).output().unwrap().status.code(), Some(2), "{misuse}");
    }
}

#[test]
fn the_trace_holds_every_dispatch_of_the_profile_in_order() {
    let shell = Shell::new();
    let profile = shell.json(&format!("profile {SHAPE} --trace trace.json"));
    let adam = profile["kernels"].as_array().unwrap().iter().find(|kernel| kernel["label"] == "adam: all").unwrap();
    assert_eq!(adam["dispatches"], 3);

    let trace: Value = serde_json::from_slice(&shell.read("trace.json")).unwrap();
    let events: Vec<_> = trace["traceEvents"].as_array().unwrap().iter().filter(|event| event["ph"] == "X").collect();
    assert_eq!(events.len(), profile["total"]["dispatches"]);
    assert!(events.is_sorted_by_key(|event| event["ts"].as_f64().unwrap()));
    let microseconds: f64 = events.iter().map(|event| event["dur"].as_f64().unwrap()).sum();
    assert!(microseconds > 0.0 && (microseconds / 1e6 - profile["total"]["seconds"].as_f64().unwrap()).abs() < 1e-9);
}

#[test]
fn a_tuning_is_remembered_and_changes_no_byte() {
    let shell = Shell::with_market();
    let json = |arguments: &str| -> Value {
        let output = shell.command(&format!("{arguments} --json")).env("MANSF_CACHE", "cache").output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        serde_json::from_slice(&output.stdout).unwrap()
    };
    let weights_and_invocations = || {
        json("train data --hidden 40 --heads 2 --epochs 1 --out run --overwrite");
        let profile = json("profile data --hidden 40 --heads 2");
        (shell.read("run/model.safetensors"), profile["total"]["invocations"].clone())
    };
    let before = weights_and_invocations();

    let tuned = json("adapters --tune");
    let (file, trials) = (tuned["file"].as_str().unwrap(), tuned["trials"].as_array().unwrap());
    assert!(!trials.is_empty() && trials.iter().all(|trial| trial["same_bits"] == true), "{tuned}");
    let remembered: Vec<Value> = serde_json::from_slice(&shell.read(file)).unwrap();
    assert!(
        remembered.iter().all(|name| trials.iter().any(|trial| trial["candidate"] == *name && trial["won"] == true))
    );
    assert_eq!(remembered.is_empty(), trials.iter().all(|trial| trial["won"] == false));

    // Which candidates win depends on the machine, so all are made winners here.
    shell.write(file, Value::from_iter(trials.iter().map(|trial| trial["candidate"].clone())).to_string());
    let after = weights_and_invocations();
    assert!(after.0 == before.0 && after.1 != before.1, "{} and {}", before.1, after.1);
    shell.write(file, "[\"a tile that does not exist\", 7");
    assert!(weights_and_invocations() == before);
}
