//! No command loses a user's file, and each takes the options that its errors advise.

use std::fs;

use crate::Shell;

const TRAIN: &str = "train data --model price-gcn --hidden 10 --epochs 1 --out run";

#[test]
fn overwriting_a_run_leaves_what_it_did_not_write() {
    let shell = Shell::with_market();
    shell.run(&format!("{TRAIN} --graph none"));
    let own = ["run/relations.csv", "run/vocabulary.txt", "run/config.toml.new"];
    own.iter().for_each(|file| shell.write(file, "source,target,note\nZAAA,ZAAB,mine\n"));
    shell.run(&format!("{TRAIN} --graph sector --overwrite"));
    shell.refuses(&format!("{TRAIN} --overwrite"), &["relations.csv", "did not write this file"]);
    shell.refuses(&format!("{TRAIN} --overwrite --graph run/relations.csv"), &["relations.csv", "is an input"]);
    assert!(own.iter().all(|file| shell.text(file).ends_with("mine\n")));

    fs::create_dir(shell.path().join("other")).unwrap();
    shell.write("other/run.json", r#"{"format": 1, "tool": "another"}"#);
    shell.refuses("train data --out other --overwrite", &["something other than a run"]);
}

#[test]
fn an_output_is_replaced_only_when_asked_and_an_input_never() {
    let shell = Shell::with_market();
    shell.run(TRAIN);
    shell.write("claims.csv", "ticker,qid,property,value\nZAAA,Q1,P127,Q2\nZAAB,Q2,P127,Q3\n");
    let inputs = ["data/prices/ZAAA.csv", "data/../data/posts.jsonl", "run/predictions.csv"];
    let before = inputs.map(|file| shell.read(file));
    for command in ["predict run --out", "backtest run --out", "explain run ZAAA --png"] {
        shell.write("out", "old");
        shell.refuses(&format!("{command} out"), &["--overwrite"]);
        shell.run(&format!("{command} out --overwrite"));
        assert!(shell.read("out").len() > 50);
        inputs.iter().for_each(|file| shell.refuses(&format!("{command} {file} --overwrite"), &["is an input"]));
    }
    shell.refuses("graph wikidata data --claims claims.csv --overwrite --out data/prices/ZAAA.csv", &["is an input"]);
    assert!(inputs.map(|file| shell.read(file)) == before);
}

#[test]
#[cfg_attr(not(unix), ignore = "the limit on a file's size is set by a Unix shell")]
fn a_write_that_fails_leaves_no_part_of_a_file() {
    let shell = Shell::with_market();
    shell.run(TRAIN);
    shell.run("predict run --from 2020-02-01 --out calls.csv");
    shell.write("old.csv", "old");
    for out in ["new.csv", "old.csv --overwrite"] {
        crate::assert_refusal(shell.with_full_disk(&format!("backtest run --out {out}")), &[".csv: File too large"]);
    }
    let names = fs::read_dir(shell.path()).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    assert_eq!(
        std::collections::BTreeSet::from_iter(names),
        ["calls.csv", "data", "old.csv", "run"].map(String::from).into()
    );
    assert_eq!(shell.text("old.csv"), "old");
}

#[test]
fn tickers_stay_text_in_a_runs_edges_and_on_the_terminal() {
    let shell = Shell::with_market();
    let rows = String::from_iter(
        shell.text("data/prices/ZAAA.csv").lines().skip(1).map(|row| format!("X\u{1b}[2JY,{row}\n=1+1,{row}\n")),
    );
    shell.write("data/prices.csv", format!("Ticker,Date,Open,High,Low,Close,Adj Close,Volume\n{rows}"));
    shell.write("edges.csv", "source,target\n=1+1,X\u{1b}[2JY\n=cmd,ZAAA\n");
    shell.run(&format!("{} --epochs 1 --graph edges.csv --out run", crate::resume::TRAIN));
    assert_eq!(shell.text("run/relations.csv"), "source,target\n'=1+1,X\u{fffd}[2JY\n'=CMD,ZAAA\n");
    assert!(!shell.run("predict run").contains('\u{1b}'));
    assert_eq!(shell.json("explain run =1+1")["neighbours"].as_array().unwrap().len(), 2);
}

#[test]
fn every_command_that_reads_a_market_takes_the_options_for_reading() {
    let shell = Shell::with_market();
    shell.run(TRAIN);
    let expected = shell.run("predict run");
    for file in fs::read_dir(shell.path().join("data/prices")).unwrap().map(|entry| entry.unwrap().path()) {
        fs::write(&file, fs::read_to_string(&file).unwrap().replacen("High", "Hoch", 1)).unwrap();
    }
    shell.write("claims.csv", "ticker,qid,property,value\nZAAA,Q1,P127,Q2\n");
    for command in [
        "inspect data",
        "predict run",
        "explain run ZAAA",
        "evaluate run",
        "backtest run/predictions.csv --data data",
        "report run",
        "graph wikidata data --claims claims.csv --out edges.csv",
        "bench data --model price-gcn --hidden 10 --epochs 1",
    ] {
        shell.refuses(command, &["\"Hoch\"", "--column high="]);
        shell.run(&format!("{command} --column high=Hoch --timezone US/Eastern --encoding utf-8 --where Volume!=0"));
    }
    assert_eq!(shell.run("predict run --column high=Hoch --exchange XNYS --posts-timezone UTC"), expected);
}

#[test]
fn the_paper_preset_and_the_settings_of_format_1_have_the_strict_window() {
    let shell = Shell::with_market();
    let prices = shell.text("data/prices/ZAAA.csv");
    shell.write(
        "data/prices/ZAAA.csv",
        String::from_iter(prices.lines().filter(|row| !row.starts_with("2020-02-05")).map(|row| format!("{row}\n"))),
    );
    shell.write("paper.toml", "preset = \"paper\"\n");
    let old = include_str!("../fixtures/format-1/man-sf/config.toml").lines();
    shell.write(
        "old.toml",
        Vec::from_iter(old.filter(|line| !line.contains("../") && !line.contains("\"2020-"))).join("\n"),
    );
    let samples = |options: &str| {
        shell.json(&format!("inspect data --labels sign {options}"))["samples"]["train"].as_u64().unwrap()
    };
    for options in ["--preset paper", "--config paper.toml", "--config old.toml", "--missing-bars 0"] {
        assert_eq!(samples(options) + 5, samples(""), "{options}");
    }
}
