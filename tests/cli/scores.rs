//! Scoring and trading runs and files of predictions, walking forward, and the evening routine.

use serde_json::Value;

use crate::Shell;

const SMALL: &str = "data --hidden 10 --heads 3 --epochs 3";
const FIXTURE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/scores");

/// How many figures `expected` has. Our groups are lists with a `name` in each.
fn assert_holds(ours: &Value, expected: &Value, path: &str) -> usize {
    let Value::Object(fields) = expected else {
        let near = ours.as_f64().zip(expected.as_f64()).is_some_and(|(a, b)| (a - b).abs() < 1e-9);
        assert!(near || ours == expected, "{path} is {ours}, not {expected}");
        return 1;
    };
    let part = |key: &str| match ours {
        Value::Array(groups) => groups.iter().find(|group| group["name"] == key),
        _ => ours.get(key),
    };
    fields.iter().map(|(key, value)| assert_holds(part(key).unwrap(), value, &format!("{path}/{key}"))).sum()
}

/// `tools/check_scores.py` wrote the fixture.
#[test]
fn scores_equal_those_of_scikit_learn_scipy_and_quantstats() {
    let shell = Shell::new();
    let expected: Value = serde_json::from_str(&shell.text(&format!("{FIXTURE}/expected.json"))).unwrap();
    let run = |arguments: &str| {
        let output = shell.command(arguments).current_dir(FIXTURE).output().unwrap();
        serde_json::from_slice::<Value>(&output.stdout).unwrap()
    };
    let evaluation = run("evaluate predictions.csv --data . --entry close --json");
    assert_eq!(assert_holds(&evaluation, &expected["evaluate"], ""), 12 * (1 + 6 + 3));
    let unseen = &evaluation["by_stock"][6];
    assert!(unseen["name"] == "UNSEEN" && unseen["predictions"] == 0 && unseen["mcc"].is_null(), "{unseen}");
    let backtest = run("backtest predictions.csv --data . --entry close --cost-bps 0 --json");
    assert_eq!(assert_holds(&backtest, &expected["backtest"], ""), 4);
}

#[test]
fn a_run_its_csv_and_its_parquet_score_and_trade_alike() {
    let shell = Shell::with_market();
    let trained = shell.json(&format!("train {SMALL} --out run"));
    let (evaluation, backtest) = (shell.json("evaluate run"), shell.json("backtest run"));
    assert!(evaluation["test"]["mcc"] == trained["test"]["mcc"] && evaluation["verdict"] == trained["verdict"]);
    assert_eq!(evaluation["baselines"].as_object().unwrap().len(), 4);
    assert_eq!(evaluation["by_sector"].as_array().unwrap().len(), 4);
    assert_eq!(shell.json("evaluate run --against run")["against"]["difference"]["ic_interval"][1], 0.0);

    for file in ["calls.csv", "calls.parquet"] {
        shell.run(&format!("predict run --from {} --out {file}", evaluation["from"].as_str().unwrap()));
        assert_eq!(shell.json(&format!("evaluate {file} --data data"))["test"], evaluation["test"]);
        assert_eq!(shell.json(&format!("backtest {file} --config run/config.toml")), backtest);
        shell.refuses(&format!("backtest run --out {file}"), &[file, "exists already"]);
    }
}

#[test]
fn training_days_are_not_passed_off_as_a_test() {
    let shell = Shell::with_market();
    shell.run(&format!("train {SMALL} --out run"));
    shell.run("predict run --from 2020-01-01 --out all.csv");
    for command in ["evaluate", "backtest"] {
        for source in ["run --from 2020-02-03", "all.csv --data data", "all.csv --config run/config.toml"] {
            shell.refuses(&format!("{command} {source}"), &["in-sample"]);
        }
    }
}

#[test]
fn a_bad_file_of_predictions_is_named_with_its_line() {
    let shell = Shell::with_market();
    let cases = [
        ("target_date,ticker,p_up\n2020-02-03,ZAAA,55\n", "calls.csv:2", "from 0 to 1"),
        ("target_date,ticker,p_up\n2020-02-03,ZAAA,0.5\n2020-02-03,zaaa,0.6\n", "calls.csv:3", "another prediction"),
        ("as_of,target_date,ticker,p_up\n2020-02-03,2020-02-03,ZAAA,0.5\n", "calls.csv:2", "has seen its target"),
        ("date,ticker,p_up\n2020-02-03,ZAAA,0.5\n", "calls.csv:2", "target_date or as_of"),
        ("datetime,ticker,score\n2020-02-03,ZAAA,0.5\n", "calls.csv:2", "target_date or as_of"),
        ("as_of,ticker,score\n2020-02-03,ZAAA,1\n2020-02-03,ZAAB,inf\n", "calls.csv:3", "too large"),
        ("as_of,ticker,rating\n2020-02-03,ZAAA,1\n", "calls.csv:2", "no column for score"),
        ("as_of,ticker,score,weight\n2020-02-03,ZAAA,1,25\n", "calls.csv:2", "shares of it"),
        ("target_date,ticker,p_up\n2020-02-03,OTHER,0.5\n", "calls.csv", "OTHER"),
    ];
    for (text, place, cause) in cases {
        shell.write("calls.csv", text);
        shell.refuses("evaluate calls.csv --data data", &[place, cause]);
    }
    shell.refuses("backtest calls.csv", &["--data"]);
}

/// Keeps the header and the first `days` bars of each price file.
fn cut_prices(shell: &Shell, whole: &[(String, String)], days: usize) {
    for (file, text) in whole {
        shell.write(file, Vec::from_iter(text.lines().take(1 + days)).join("\n"));
    }
}

#[test]
fn the_evenings_predictions_are_scored_once_their_prices_are_in() {
    let shell = Shell::with_market();
    let files = ('A'..='H').map(|letter| format!("data/prices/ZAA{letter}.csv"));
    let whole: Vec<_> = files.map(|file| (file.clone(), shell.text(&file))).collect();
    cut_prices(&shell, &whole, 56);
    let trained = shell.json(&format!("train {SMALL} --out run --final"));
    assert_eq!(trained["test"], shell.json(&format!("train {SMALL} --out plain"))["test"]);
    assert!(shell.read("run/fold-1/model.safetensors") == shell.read("plain/model.safetensors"));
    assert!(shell.read("run/model.safetensors") != shell.read("plain/model.safetensors"));

    // Each evening's output is appended whole, with its header.
    let mut log = String::new();
    for days in 56..=58 {
        cut_prices(&shell, &whole, days);
        log += &shell.run("predict run --weights --k 2");
    }
    shell.write("log.csv", &log);
    let scored = shell.json("evaluate log.csv --data data");
    assert!(scored["days"] == 2 && scored["predictions"] == 16, "{scored}");

    cut_prices(&shell, &whole, 60);
    let open = |stock: usize, day: usize| -> f64 {
        whole[stock].1.lines().nth(1 + day).unwrap().split(',').nth(1).unwrap().parse().unwrap()
    };
    let weights = log.lines().skip(1).take(8).map(|line| line.split(',').nth(4).unwrap().parse::<f64>().unwrap());
    assert_eq!(weights.clone().filter(|weight| weight.abs() == 0.25).count(), 4);
    let held: f64 = weights.enumerate().map(|(stock, weight)| weight * (open(stock, 57) / open(stock, 56) - 1.0)).sum();
    for options in ["", "--k 2"] {
        let backtest = shell.json(&format!("backtest log.csv --data data {options}"));
        let traded = backtest["daily_returns"][0]["gross"].as_f64().unwrap();
        assert!((held - traded).abs() < 1e-12, "{held} and {traded}");
    }

    // A new run is fitted on the days of the log, which an earlier one predicted before they came.
    shell.run(&format!("train {SMALL} --test-from 2020-03-26 --out run --final --overwrite"));
    assert_eq!(shell.json("evaluate log.csv --config run/config.toml")["days"], 3);
}

#[test]
fn the_evenings_trades_are_those_of_the_backtest() {
    let shell = Shell::with_market();
    let files = ('A'..='H').map(|letter| format!("data/prices/ZAA{letter}.csv"));
    let whole: Vec<_> = files.map(|file| (file.clone(), shell.text(&file))).collect();
    cut_prices(&shell, &whole, 54);
    shell.run(&format!("train {SMALL} --out run"));
    for rules in ["--k 2 --buffer 2", "--strategy score --hold 3 --neutral sector --max-weight 0.2"] {
        shell.write("log.csv", "");
        for days in 54..=58 {
            cut_prices(&shell, &whole, days);
            let evening = shell.run(&format!("predict run {rules} --holdings log.csv"));
            assert!(evening.starts_with("as_of,target_date,ticker,p_up,weight,held,trade,score\n"), "{evening}");
            // The first evening is from before predictions had a score.
            let without_score = evening.lines().map(|row| row.rsplit_once(',').unwrap().0.to_owned() + "\n");
            let evening = if days == 54 { without_score.collect() } else { evening };
            shell.write("log.csv", shell.text("log.csv") + &evening);
        }
        cut_prices(&shell, &whole, 60);
        let [logged, rebuilt] = ["", rules].map(|rules| shell.json(&format!("backtest log.csv --data data {rules}")));
        assert_eq!(logged["strategy"], "weights");
        // From the third day on, a backtest of the log has all three parts.
        for day in 2..5 {
            let [logged, rebuilt] = [&logged, &rebuilt].map(|of| of["daily_returns"][day]["gross"].as_f64().unwrap());
            assert!(logged != 0.0 && (logged - rebuilt).abs() < 1e-12, "{rules}: {logged} and {rebuilt}");
        }
    }

    shell.write("held.csv", "ticker,weight\nZAAA,0.3\n");
    let trades = shell.json("predict run --k 2 --holdings held.csv");
    assert!(trades[0]["held"] == 0.3 && trades[0]["trade"] == trades[0]["weight"].as_f64().unwrap() - 0.3, "{trades}");
    shell.write("held.csv", "ticker,weight\nZAAA,0.3\nOTHER,0.1\n");
    shell.refuses("predict run --holdings held.csv", &["held.csv:3", "OTHER"]);
}

#[test]
fn raw_scores_of_any_scale_rank_and_trade_like_the_probabilities() {
    let shell = Shell::with_market();
    shell.run(&format!("train {SMALL} --out run"));
    let mut qlib = "datetime,instrument,score\n".to_owned();
    for line in shell.text("run/predictions.csv").lines().skip(1) {
        let [as_of, _, ticker, p_up, _] = Vec::from_iter(line.split(','))[..] else { panic!("{line}") };
        qlib += &format!("{as_of},{ticker},{}\n", 1e6 * p_up.parse::<f64>().unwrap() - 7e5);
    }
    shell.write("qlib.csv", qlib + "2020-02-03,ZAAA,\n");
    let (ours, theirs) = (shell.json("evaluate run"), shell.json("evaluate qlib.csv --data data"));
    assert!(theirs["test"]["rank_ic"] == ours["test"]["rank_ic"] && theirs["test"]["mcc"].is_null(), "{theirs}");
    assert!(theirs["quantile_returns"] == ours["quantile_returns"] && theirs["skill"]["direction"].is_null());
    assert_eq!(shell.json("backtest qlib.csv --data data"), shell.json("backtest run --strategy top-k"));
}

#[test]
fn a_target_five_days_on_is_scored_and_held_for_five_days() {
    let shell = Shell::with_market();
    shell.write("calls.csv", "as_of,target_date,ticker,p_up\n2020-02-03,2020-02-10,ZAAA,0.9\n");
    assert_eq!(shell.json("evaluate calls.csv --data data")["horizon"], 5);
    let backtest = shell.json("backtest calls.csv --data data --positions held.csv");
    assert_eq!(backtest["daily_returns"].as_array().unwrap().len(), 5);
    let held = shell.text("held.csv");
    assert!(held.starts_with("date,ticker,weight\n2020-02-04,ZAAA,1\n") && held.contains("2020-02-10,ZAAA"), "{held}");
}

#[test]
fn each_fold_is_the_run_that_its_dates_give_alone() {
    let shell = Shell::with_market();
    let settings = format!("{SMALL} --graph correlation --neighbours 2 --seeds 2");
    let mut joined = String::new();
    for (run, window) in [("window", "--window 20"), ("walk", "")] {
        shell.run(&format!("walk-forward {settings} --every 4 {window} --out {run}"));
        let manifest: Value = serde_json::from_slice(&shell.read(&format!("{run}/run.json"))).unwrap();
        joined.clear();
        for (fold, dates) in manifest["fits"].as_array().unwrap().iter().enumerate() {
            let option = |key: &str| format!(" --{} {}", key.replace('_', "-"), dates[key].as_str().unwrap());
            let dates = ["train_from", "valid_from", "test_from", "test_until"].map(option).concat();
            shell.run(&format!("train {settings}{dates} --out {fold} --overwrite"));
            joined += shell.text(&format!("{fold}/predictions.csv")).split_once('\n').unwrap().1;
        }
        // Repeated posts lie in the order of their first use, which days before a window change, and with it a sum's.
        let tolerance = if window.is_empty() { 0.0 } else { 1e-6 };
        let stored = shell.text(&format!("{run}/predictions.csv"));
        assert_eq!(stored.lines().count() - 1, joined.lines().count());
        for rows in stored.lines().skip(1).zip(joined.lines()) {
            let [(key, p_up), (alone_key, alone)] =
                <[_; 2]>::from(rows).map(|row| row.rsplit_once(',').unwrap().0.rsplit_once(',').unwrap());
            let gap = p_up.parse::<f64>().unwrap() - alone.parse::<f64>().unwrap();
            assert!(key == alone_key && gap.abs() <= tolerance, "{rows:?}");
        }
    }
    assert_eq!(shell.run("predict walk"), shell.run("predict 2"));
    assert_eq!(shell.json("backtest walk")["daily_returns"].as_array().unwrap().len(), 11);

    let first = joined.lines().next().unwrap().split(',').collect::<Vec<_>>();
    let explained = shell.json(&format!("explain walk {} {}", first[2], first[1]));
    assert_eq!(explained["p_up"].to_string(), first[3]);
}
