//! The report and explanations, with text that must stay text.

use std::fs;

use crate::Shell;

const POST: &str = "<script>alert(1)</script> &lt;script&gt; &#27; \\u001b[2J";
const TICKERS: [&str; 2] = ["=CMD|'<SCRIPT>", "\u{1b}[2J"];

/// Every post, a sector and two linked stocks' tickers hold markup, a formula or a terminal escape.
fn hostile_run() -> Shell {
    let shell = Shell::with_market();
    let mut rows = "ticker,date,open,high,low,close,adj close,volume\n".to_owned();
    let renamed = |text: String| text.replace("ZAAA", TICKERS[0]).replace("ZAAB", TICKERS[1]);
    for ticker in ('A'..='H').map(|letter| format!("ZAA{letter}")) {
        let bars = shell.text(&format!("data/prices/{ticker}.csv"));
        rows.extend(bars.lines().skip(1).map(|bar| format!("{ticker},{bar}\n")));
    }
    fs::remove_dir_all(shell.path().join("data/prices")).unwrap();
    shell.write("data/prices.csv", renamed(rows));
    shell.write("data/relations.csv", renamed(shell.text("data/relations.csv")));
    shell.write("data/companies.csv", renamed(shell.text("data/companies.csv")).replace("Energy", "<script>"));
    let posts = renamed(shell.text("data/posts.jsonl")).replace('\u{1b}', "\\u001b");
    shell.write("data/posts.jsonl", posts.replace(r#""text":""#, &format!(r#""text":"{POST} "#)));
    shell.run("train data --hidden 10 --heads 3 --epochs 2 --out run");
    shell
}

#[test]
fn markup_formulas_and_escapes_stay_text() {
    let shell = hostile_run();
    shell.run("report run");
    let page = shell.text("run/report.html");
    assert!(page.contains("&lt;script&gt;alert(1)") && page.contains("&lt;SCRIPT&gt;"));
    assert!(!page.to_lowercase().contains("<script") && !page.contains('\u{1b}'));
    assert_eq!(page.matches("<svg").count(), 9);
    shell.run("report run --no-posts --out quiet.html");
    assert!(!shell.text("quiet.html").contains("alert(1)"));

    let explain = format!("explain run {}", TICKERS[0]);
    for command in [&explain, "evaluate run --by stock,sector", "predict run", "inspect data"] {
        let output = shell.command(command).output().unwrap();
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(text.contains(TICKERS[0]) && !text.contains('\u{1b}'), "{command}: {text}");
    }
    let stored = shell.text("run/predictions.csv");
    assert!(stored.contains(",'=CMD") && !stored.contains(",=CMD") && !stored.contains('\u{1b}'));
    assert_eq!(shell.json("evaluate run")["predictions"], stored.lines().count() - 1);
}

#[test]
fn a_file_of_scores_is_reported_without_an_adapter_and_no_other_file_is_replaced() {
    let shell = Shell::with_market();
    let truth = shell.text("data/truth.csv").replacen("date,ticker,p_up", "target_date,ticker,score", 1);
    shell.write("planted.csv", truth);
    for _ in 0..2 {
        assert_eq!(shell.json("report planted.csv --data data --adapter nonesuch")["report"], "planted.html");
    }
    let page = shell.text("planted.html");
    for words in ["is better than chance", "This market is made up", "Return by quantile", "Growth of 1"] {
        assert!(page.contains(words), "{words}");
    }
    assert!(!page.contains("Learning") && !page.contains("papers&#x27; accuracy"));
    shell.refuses("report planted.csv --data data --out planted.csv", &["planted.csv", "not a mansf report"]);

    fs::remove_file(shell.path().join("data/truth.csv")).unwrap();
    shell.run("report planted.csv --data data");
    assert!(!shell.text("planted.html").contains("made up"));
}

#[test]
fn every_family_is_reported_and_explained() {
    let shell = Shell::with_market();
    for (model, has_posts, has_graph) in [("attention", true, true), ("price", false, false), ("stocknet", true, false)]
    {
        shell
            .run(&format!("train data --model {model} --hidden 10 --heads 3 --word-hidden 9 --epochs 1 --out {model}"));
        shell.run(&format!("report {model}"));
        assert_eq!(shell.text(&format!("{model}/report.html")).contains("Company graph"), has_graph);

        let explained = shell.json(&format!("explain {model} zaaa --png {model}.png"));
        assert_eq!(explained["p_up"], shell.json(&format!("predict {model}"))[0]["p_up"]);
        for (kind, expected) in [("posts", has_posts), ("neighbours", has_graph)] {
            assert_eq!(!explained[kind].as_array().unwrap().is_empty(), expected, "{model}: {kind}");
        }
        let picture = image::open(shell.path().join(format!("{model}.png"))).unwrap().into_rgb8();
        assert!(picture.pixels().any(|pixel| pixel.0 == [0x1f, 0x5f, 0xbf]), "the most attended cell is missing");
    }
    shell.refuses("explain price NONESUCH", &["no prices for \"NONESUCH\""]);
    shell.refuses("explain price ZAAA 2020-02-08", &["not a trading day", "2020-02-10"]);
    shell.refuses("explain price ZAAA 2020-01-07", &["has no prediction"]);
}
