//! The ranking preset, with features, horizons and dated edges, and the tools that go with it.

use serde_json::Value;

use crate::Shell;

const BETTER: &str = "ranking of stocks is better than chance";

impl Shell {
    /// With 40 stocks on 400 days in `data`, and no posts.
    fn with_signal(signal: &str) -> Self {
        let shell = Self::new();
        shell.run(&format!("generate data --stocks 40 --posts-per-day 0 {signal}"));
        shell
    }

    fn notes(&self, arguments: &str) -> String {
        let output = self.command(arguments).output().unwrap();
        let notes = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.success(), "{arguments}: {notes}");
        notes
    }

    fn rewrite(&self, file: &str, keep: impl Fn(&str) -> Option<String>) {
        self.write(file, self.text(file).lines().filter_map(keep).map(|line| line + "\n").collect::<String>());
    }
}

fn rank_ic(metrics: &Value) -> f64 {
    metrics["rank_ic"]["ensemble"].as_f64().unwrap()
}

fn finds_skill(metrics: &Value) -> bool {
    metrics["verdict"].as_str().unwrap().contains(BETTER)
}

#[test]
fn the_default_learns_prices_posts_and_edges_on_forty_stocks_and_its_probabilities_are_calibrated() {
    let shell = Shell::new();
    let best = shell.json("generate data --stocks 40")["best_accuracy"].as_f64().unwrap();
    let metrics = shell.json("train data --out run --seeds 1");
    assert!(metrics["test"]["accuracy"].as_f64().unwrap() > best - 0.08 && rank_ic(&metrics) > 0.4, "{metrics}");
    assert!(shell.text("run/config.toml").contains("\"post_shock\"") && shell.text("run/run.json").contains("partner"));
    let scores = shell.json("evaluate run --importance-days 0");
    for bin in scores["calibration"].as_array().unwrap() {
        assert!((bin["p_up"].as_f64().unwrap() - bin["went_up"].as_f64().unwrap()).abs() < 0.1, "{bin}");
    }
    assert!((scores["test"]["rank_ic"].as_f64().unwrap() - rank_ic(&metrics)).abs() < 0.01);

    // Tomorrow's market is read without its older posts, and must give what the whole one gives.
    shell.run("embeddings run --out x.csv --neighbours edges.csv --posts posts.csv");
    let (vectors, tomorrow) = (shell.text("x.csv"), shell.run("predict run"));
    assert!(vectors.starts_with("as_of,target_date,ticker,p_up,in_sample,score,x_0,x_1,"), "{vectors:.200}");
    assert_eq!(vectors.lines().count(), 1 + 40 * 399);
    let last: Vec<&str> = vectors.lines().last().unwrap().split(',').collect();
    assert_eq!([&last[..4], &last[5..6]].concat().join(","), tomorrow.lines().last().unwrap());
    assert_eq!((last.len(), &last[38..]), (40, &["1", "1"][..]));
    let explained = shell.json(&format!("explain run {}", last[2]));
    let (edges, start) = (shell.text("edges.csv"), format!("{},{},", last[0], last[2]));
    assert_eq!(
        edges.lines().filter(|row| row.starts_with(&start)).count(),
        explained["neighbours"].as_array().unwrap().len()
    );
    let shares = edges.lines().filter_map(|row| row.strip_prefix(&start)?.rsplit(',').next()?.parse::<f64>().ok());
    assert!((shares.sum::<f64>() - 1.0).abs() < 1e-4);
    assert_eq!(
        shell.text("posts.csv").lines().filter(|row| row.starts_with(&start)).count(),
        explained["posts"].as_array().unwrap().len()
    );
}

#[test]
fn a_planted_feature_is_found_by_each_loss_and_named_by_its_importance() {
    let shell = Shell::with_signal("--signals feature");
    for loss in ["rank", "correlation", "cross-entropy"] {
        let metrics = shell.json(&format!("train data --graph none --loss {loss} --out {loss}"));
        assert!(rank_ic(&metrics) > 0.45 && finds_skill(&metrics), "{loss}: {metrics}");
        assert!(metrics["dispatches_per_step"].as_u64().unwrap() <= 9, "{loss}: {metrics}");
    }
    let features = &shell.json("evaluate rank")["importance"]["features"];
    assert_eq!(features[0]["feature"], "file.planted");
    assert!(
        features[0]["interval"][0].as_f64().unwrap() > 0.3 && features[1]["value"].as_f64().unwrap() < 0.02,
        "{features}"
    );
    shell.run("report rank");
    assert!(shell.text("rank/report.html").contains("<td>file.planted</td>"));
    assert_eq!(shell.json("backtest rank")["strategy"], "top-k");

    let stored = shell.text("rank/predictions.csv");
    assert_eq!(
        shell.run(&format!("predict rank --from {}", stored.lines().nth(1).unwrap().split(',').nth(1).unwrap())),
        stored
    );
    shell.run("train --config rank/config.toml --out again");
    assert!(shell.read("again/predictions.csv") == stored.as_bytes());
}

#[test]
fn predict_refuses_a_stale_or_missing_feature_by_name() {
    let shell = Shell::with_signal("--signals feature");
    shell.run("train data --graph none --epochs 1 --seeds 1 --out run");
    let features = shell.text("data/features.csv");
    shell.rewrite("data/features.csv", |row| {
        let mut cells: Vec<&str> = row.split(',').collect();
        cells[3] = if row.starts_with("2021-07-16") { "" } else { cells[3] };
        Some(cells.join(","))
    });
    shell.refuses("predict run", &["file.noise is 1 trading days old", "--allow-stale"]);
    assert!(!shell.notes("predict run --allow-stale").contains("quarterly"));
    shell.write("data/features.csv", features.replace("planted", "renamed"));
    shell.refuses("predict run --allow-stale", &["features.csv", "(planted)"]);

    shell.write("data/features.csv", features);
    for stock in std::fs::read_dir(shell.path().join("data/prices")).unwrap() {
        let file = format!("data/prices/{}", stock.unwrap().file_name().display());
        shell.rewrite(&file, |row| (row >= "2021-06").then(|| row.into()));
    }
    shell.refuses("predict run", &["look back 255 trading days"]);
}

#[test]
fn a_signal_at_a_horizon_is_found_only_there() {
    let shell = Shell::with_signal("--signals feature --horizon 5");
    assert!(!finds_skill(&shell.json("train data --graph none --out next-day")));
    let metrics = shell.json("train data --graph none --horizon 5 --final --out run");
    assert!(rank_ic(&metrics) > 0.15 && finds_skill(&metrics), "{metrics}");
    assert!(!shell.notes("evaluate run --importance-days 0").contains("have changed"));
    for record in ["run", "run/predictions.csv"] {
        assert_eq!(shell.json(&format!("evaluate {record} --importance-days 0"))["horizon"], 5);
    }
    assert!(shell.run("predict run").starts_with("as_of,target_date,ticker,p_up,score,horizon\n"));
    shell.refuses("train data --horizon 60 --out long", &["validation split", "horizon of 60"]);
}

#[test]
fn markets_without_a_signal_stay_at_chance_at_every_horizon() {
    let shell = Shell::with_signal("--no-signal --days 1200");
    for horizon in [1, 5, 20] {
        let metrics = shell.json(&format!("train data --graph none --horizon {horizon} --epochs 3 --out {horizon}"));
        let verdict = metrics["verdict"].as_str().unwrap();
        assert!(verdict.contains("ranking of stocks cannot be told from chance"), "{horizon}: {verdict}");
    }
}

#[test]
fn a_signal_along_dated_edges_is_found_only_with_their_dates() {
    let shell = Shell::with_signal("--signals dated-edge --days 1200");
    let train = "train data --seeds 1 --features returns";
    let dated = shell.json(&format!("{train} --out dated"));
    shell.rewrite("data/relations.csv", |row| Some(Vec::from_iter(row.split(',').take(3)).join(",")));
    let undated = shell.json(&format!("{train} --out undated"));
    assert!(
        finds_skill(&dated) && rank_ic(&dated) > rank_ic(&undated) + 0.025,
        "{} {}",
        rank_ic(&dated),
        rank_ic(&undated)
    );
    assert!(dated["undated_edges"].as_u64() < Some(80) && undated["undated_edges"].as_u64() > Some(300));
    assert!(shell.text("dated/relations.csv").starts_with("source,target,relation,start,end\n"));
}

#[test]
fn a_market_that_the_preset_does_not_suit_gets_other_settings_and_is_told() {
    let shell = Shell::new();
    shell.run("generate few --stocks 3 --posts-per-day 0 --signals feature");
    let notes = shell.notes("train few --graph none --hidden 32 --learning-rate 0.005 --out run");
    assert!(
        notes.contains("a usual day has 3 stocks") && notes.contains("own last year") && notes.contains("model price"),
        "{notes}"
    );
    let metrics: Value = serde_json::from_str(&shell.text("run/metrics.json")).unwrap();
    assert!(metrics["test"]["accuracy"].as_f64().unwrap() > 0.75, "{metrics}");

    let shell = Shell::with_signal("--signals price");
    for stock in std::fs::read_dir(shell.path().join("data/prices")).unwrap() {
        let file = format!("data/prices/{}", stock.unwrap().file_name().display());
        shell.write(&file, shell.text(&file).replace("Open", "Other"));
    }
    assert!(shell.notes("train data --graph none --epochs 1 --out run").contains("the prices have no opens"));
    assert!(!shell.text("run/config.toml").contains("overnight_return"));
}

#[test]
fn a_config_file_overrules_the_preset_and_an_old_runs_leaves_it_nothing() {
    let shell = Shell::with_signal("--signals price");
    shell.write("mine.toml", "data = \"data\"\n[rules]\ngraph = \"none\"\n[training]\nseeds = 1\nepochs = 1\n");
    shell.run("train --config mine.toml --out mine");
    assert!(
        ["seeds = 1", "loss = \"rank\"", "hidden = 32"]
            .iter()
            .all(|line| shell.text("mine/config.toml").contains(line))
    );

    let old = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/format-1/man-sf/config.toml");
    shell.run(&format!("train data --config {old} --graph sector --out old"));
    let config = shell.text("old/config.toml");
    assert!(
        ["loss = \"cross-entropy\"", "features = []", "name = \"man-sf\""].iter().all(|line| config.contains(line)),
        "{config}"
    );
}

#[test]
fn a_run_goes_on_from_anothers_weights_but_never_from_days_that_it_is_tested_on() {
    let shell = Shell::with_signal("--signals feature");
    let first = shell.json("train data --graph none --final --out first");
    let refit = shell.json("train --init first --learning-rate 1e-9 --out refit");
    assert!(
        (rank_ic(&refit) - rank_ic(&first)).abs() < 1e-4 && refit["seeds"][0]["epochs"].as_array().unwrap().len() == 1
    );
    let score = |run: &str| shell.json(&format!("predict {run}"))[0]["score"].as_f64().unwrap();
    assert!((score("refit") - score("first")).abs() < 1e-3);
    shell.refuses(
        "train --init first --valid-from 2020-09-01 --test-from 2020-12-01 --out early",
        &["would be in-sample"],
    );
    shell.refuses("train --init first --features returns --out other", &["do not fit", "features"]);
}

#[test]
fn compare_varies_lookback_and_features_on_the_same_samples_and_ranks_by_rank_ic() {
    let shell = Shell::with_signal("--signals feature");
    shell.rewrite("data/prices/ZAAA.csv", |row| (row >= "2021-05").then(|| row.into()));
    let table = shell.json("compare data --models price --seeds 1 --epochs 2 --grid lookback=1,3 --grid features=returns,returns+planted --out runs");
    let rows = table["rows"].as_array().unwrap();
    let scores = Vec::from_iter(rows.iter().map(|row| row["stopping_score"].as_f64().unwrap()));
    assert!(scores.len() == 4 && scores.is_sorted_by(|a, b| a >= b) && scores[1] > 0.3 && scores[2] < 0.1, "{table}");
    assert!(rows[0]["rank_ic"]["test"].as_f64().unwrap() > 0.3 && rows[1]["rank_ic"]["test"].is_null());
    let predicted =
        |row: &Value| shell.text(&format!("{}/predictions.csv", row["run"].as_str().unwrap())).lines().count();
    assert!(rows.iter().all(|row| predicted(row) == predicted(&rows[0])));
}

#[test]
fn a_run_with_averaged_weights_and_a_decaying_step_resumes_to_the_same_bytes() {
    let shell = Shell::with_signal("--signals feature --days 100");
    let train = "train data --graph none --seeds 1 --learning-rate-decay 0.01";
    let done = shell.interrupt(train);
    let features = shell.text("data/features.csv");
    shell.write("data/features.csv", features.replacen("2020-01-07,ZAAA,", "2020-01-07,GONE,", 1));
    shell.refuses("train --resume --out run", &["features", "have changed"]);
    shell.write("data/features.csv", features);
    shell.assert_resumes(train, done);
}
