//! `compare`: its table, its grid, and its jobs.

use std::fs;

use serde_json::Value;

use crate::Shell;

const SETTINGS: &str = "data --hidden 10 --heads 3 --epochs 2 --seeds 2";

fn rows(table: &Value) -> &[Value] {
    table["rows"].as_array().unwrap()
}

#[test]
fn a_job_is_the_run_that_train_writes_and_every_format_has_its_scores() {
    let shell = Shell::with_market();
    let compare = format!("compare {SETTINGS} --models price,man-sf");
    let table = shell.json(&compare);
    let alone = shell.json(&format!("train {SETTINGS} --out alone"));
    for file in ["config.toml", "seed-1/model.safetensors", "predictions.csv"] {
        assert!(shell.read(&format!("alone/{file}")) == shell.read(&format!("runs/compare/man-sf/{file}")), "{file}");
    }
    let row = &rows(&table)[1];
    assert_eq!((&row["test"], &row["published"]), (&alone["test"], &Value::Null));
    let [a, b] = [0, 1].map(|seed| alone["seeds"][seed]["test"]["mcc"].as_f64().unwrap());
    let (mean, deviation) = (a.midpoint(b), (a - b).abs() / 2f64.sqrt());

    let cell = format!("{mean:.3} ± {deviation:.3}");
    assert!(shell.run(&compare).lines().any(|line| line.starts_with("man-sf") && line.contains(&cell)), "{cell}");
    assert!(shell.run(&format!("{compare} --format markdown")).contains(&format!("| {cell} |")));
    let csv = shell.run(&format!("{compare} --format csv"));
    let records: Vec<Vec<&str>> = csv.lines().map(|line| line.split(',').collect()).collect();
    let column = records[0].iter().position(|&name| name == "mcc").unwrap();
    assert_eq!((records.len(), records[2][column].parse().ok()), (3, row["test"]["mcc"].as_f64()));
}

#[test]
fn shards_share_the_jobs_and_only_the_best_on_validation_is_scored() {
    let shell = Shell::with_market();
    // `price` has no heads, so it gets two jobs and not four.
    let compare =
        format!("compare {SETTINGS} --models price,price-gat --grid learning_rate=0.03,0.0001 --grid heads=3,1");
    let finished = |table: &Value| rows(table).iter().filter(|row| row["valid"].is_object()).count();
    let first = shell.json(&format!("{compare} --shard 1/2"));
    assert_eq!((rows(&first).len(), finished(&first)), (6, 3));
    assert!(rows(&first).iter().all(|row| row["test"].is_null()));

    let table = shell.json(&format!("{compare} --shard 2/2"));
    assert_eq!(finished(&table), 6);
    // A job that was trained again would have another time.
    assert!(rows(&first).iter().filter(|row| row["valid"].is_object()).all(|row| {
        rows(&table).iter().any(|later| (&later["run"], &later["seconds"]) == (&row["run"], &row["seconds"]))
    }));
    for of_model in rows(&table).chunk_by(|a, b| a["model"] == b["model"]) {
        let valid: Vec<_> = of_model.iter().map(|row| row["valid"]["mcc"].as_f64().unwrap()).collect();
        assert!(valid.is_sorted_by(|a, b| a >= b) && valid[0] > valid[valid.len() - 1], "{valid:?}");
        assert!(of_model[0]["test"].is_object() && of_model[1..].iter().all(|row| row["test"].is_null()));
    }
    assert_eq!(shell.json(&format!("{compare} --adapter nonesuch")), table);
}

#[test]
fn a_bad_grid_and_runs_of_other_settings_or_data_are_refused() {
    let shell = Shell::with_market();
    let compare = format!("compare {SETTINGS} --models price");
    shell.refuses(&format!("{compare} --grid hiden=3"), &["hiden"]);
    shell.refuses(&format!("{compare} --grid hidden=8,0"), &["hidden=0"]);
    shell.refuses(&format!("{compare} --grid up=0.0055,0.05"), &["up=0.05", "samples"]);
    assert!(!shell.path().join("runs").exists());

    shell.run(&compare);
    shell.refuses(&format!("{compare} --weight-decay 0.1"), &["weight_decay is 0.0 and not 0.1", "--out"]);
    let prices = fs::read_dir(shell.path().join("data/prices")).unwrap().next().unwrap().unwrap().path();
    let text = fs::read_to_string(&prices).unwrap();
    fs::write(prices, text.replace(text.lines().nth(20).unwrap(), "")).unwrap();
    shell.refuses(&compare, &["have changed"]);
}
