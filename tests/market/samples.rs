//! Features, presence, labels, splits and edges.

use mansf::market::{Graph, Labels, Rules, Scale};

use crate::folder::{Folder, HEADER, bars, date, zigzag};

#[test]
fn features_are_adjusted_then_clipped() {
    let rows = "2024-01-01,100,100,100,100,50,1\n2024-01-02,51,55,48,51,51,1\n2024-01-03,102,204,102,153,76.5,1\n";
    let market = Folder::new().file("prices/A.csv", format!("{HEADER}{rows}")).read();
    assert_eq!(market.features(0, 0), None);
    assert_eq!(market.features(1, 0), Some([0.02, 0.1, -0.04]));
    assert_eq!(market.features(2, 0), Some([0.2, 0.2, 0.0]));
    assert_eq!(market.day_return(2, 0), Some(0.5));
    assert_eq!(market.features(3, 0), None);
}

#[test]
fn the_papers_window_needs_six_bars_and_none_on_the_target() {
    let mut closes = zigzag(14);
    closes[7] = f64::NAN;
    let market = Folder::new().stock("A", "2024-01-01", &closes).stock("B", "2024-01-01", &zigzag(14));
    let market = market.read_by(&Rules::default().paper());
    let present: Vec<_> = (0..=15).filter(|&target| market.present(target, 0)).collect();
    assert_eq!(present, [6, 7, 14]);
    assert_eq!([6, 7, 9, 14].map(|target| market.label(target, 0)), [Some(false), None, None, None]);
}

#[test]
fn start_and_end_are_inclusive_and_bind_tomorrow() {
    let market = Folder::new()
        .stock("A", "2024-01-01", &zigzag(10))
        .stock("B", "2024-01-01", &zigzag(10))
        .file("companies.csv", "ticker,start,end\nA,2024-01-10,2024-01-11\nB,,2024-01-14\n")
        .read();
    let present = |stock| (0..=10).filter(|&target| market.present(target, stock)).collect::<Vec<_>>();
    assert_eq!((present(0), present(1)), (vec![7, 8], vec![6, 7, 8, 9]));
}

#[test]
fn labels_on_the_thresholds() {
    let (up, down) = (Some(true), Some(false));
    for (close, band, sign) in
        [(100.56, up, up), (100.55, None, up), (100.0, None, up), (99.51, None, down), (99.5, down, down)]
    {
        let folder = Folder::new().stock("A", "2024-01-01", &[100.0, 100.0, 100.0, 100.0, 100.0, 100.0, close]);
        assert_eq!(folder.read().label(6, 0), band, "{close}");
        assert_eq!(folder.read_by(&Rules { labels: Labels::Sign, ..Rules::default() }).label(6, 0), sign, "{close}");
    }
}

#[test]
fn splits_share_the_targets_and_survive_more_data() {
    let splits = Folder::new().stock("A", "2024-01-01", &zigzag(106)).read().splits().unwrap();
    assert_eq!([&splits.train, &splits.valid, &splits.test], [&(6..76), &(76..86), &(86..106)]);
    let grown = Folder::new().stock("A", "2024-01-01", &zigzag(200));
    assert_eq!(grown.read_by(&splits.dates.pin(&Rules::default())).splits().unwrap(), splits);
}

#[test]
fn splits_keep_to_the_days_with_posts() {
    let posts = [("2024-01-15T15:00:00Z", "day 10"), ("2024-02-09T15:00:00Z", "day 29")];
    let splits = Folder::new().stock("A", "2024-01-01", &zigzag(100)).posts(&posts).read().splits().unwrap();
    assert_eq!([splits.train, splits.valid, splits.test], [11..25, 25..27, 27..31]);
}

#[test]
fn one_given_date_shares_out_the_rest() {
    let folder = Folder::new().stock("A", "2024-01-01", &zigzag(60));
    let saturday = Some(date("2024-02-10"));
    let splits = folder.read_by(&Rules { valid_from: saturday, ..Rules::default() }).splits().unwrap();
    assert_eq!([splits.train, splits.valid, splits.test], [6..30, 30..40, 40..60]);
    let splits = folder.read_by(&Rules { test_from: saturday, ..Rules::default() }).splits().unwrap();
    assert_eq!([splits.train, splits.valid, splits.test], [6..27, 27..30, 30..60]);
}

#[test]
fn a_stocknet_checkout_has_its_own_dates_and_sectors() {
    let market = Folder::new()
        .file("price/raw/A.csv", bars("2013-12-02", &zigzag(600)))
        .file("price/raw/B.csv", bars("2013-12-02", &zigzag(600)))
        .file("price/preprocessed/A.txt", "ignored")
        .file("StockTable", "Sector\tSymbol\tCompany\nMining\t$A\tA, Inc.\nMining\t$B\tB\n")
        .file("tweet/raw/A/2014-01-03", r#"{"created_at":"Thu Jan 02 20:59:00 +0000 2014","id":1,"text":"$B"}"#)
        .read();
    let dates = market.splits().unwrap().dates;
    assert_eq!(
        [dates.train_from, dates.valid_from, dates.test_from, dates.test_until],
        ["2014-01-01", "2015-08-01", "2015-10-01", "2016-01-01"].map(date)
    );
    assert_eq!((market.graph(), market.edges()), (&Graph::Sector, &[(0, 1)][..]));
    assert_eq!(crate::folder::texts_on(&market, "2014-01-02"), ["$B"]);
}

#[test]
fn other_data_in_stocknets_layout_is_split_like_any() {
    let market = Folder::new().file("price/raw/A.csv", bars("2020-01-06", &zigzag(106))).read();
    assert_eq!((market.is_stocknet(), market.splits().unwrap().test), (false, 86..106));
}

#[test]
fn the_scale_reads_only_the_training_windows() {
    let rules = Rules { lookback: 1, clip: 9.0, ..Rules::default().paper() };
    let market = Folder::new().stock("A", "2024-01-01", &[1.0, 8.0, 16.0, 64.0, 1.0, 1.0]).read_by(&rules);
    // Targets 3 and 4 read the returns 1 and 3.
    assert_eq!(market.price_scale(3..5), Scale { mean: [2.0; 3], std: [1.0; 3] });
    assert_eq!(market.price_scale(2..4), Scale { mean: [4.0; 3], std: [3.0; 3] });
    assert_eq!(market.price_scale(2..3), Scale { mean: [7.0; 3], std: [1.0; 3] });
}

#[test]
fn the_graph_is_relations_else_sectors_else_none() {
    let folder =
        ["A", "BRK.B", "NA"].iter().fold(Folder::new(), |folder, ticker| folder.stock(ticker, "2024-01-01", &[1.0]));
    assert_eq!(folder.read().graph(), &Graph::None);
    let folder = folder.file("companies.csv", "Symbol,Sector\nA,Energy\nna,energy\nbrk-b,\n");
    assert_eq!(folder.read().edges(), [(0, 2)]);
    let folder = folder.file("relations.csv", "source,target\nNA,brk-b\n$BRK.B,A\nA,BRK/B\nA,A\nA,X\n");
    let market = folder.read();
    assert_eq!(market.edges(), [(0, 1), (1, 2)]);
    let dropped = market.summary().dropped;
    assert_eq!((dropped.self_relations, dropped.relations_of_unknown_tickers), (1, 1));
    assert_eq!(folder.read_by(&Rules { graph: Some(Graph::None), ..Rules::default() }).edges(), []);
}

#[test]
fn rules_come_back_from_serde() {
    for graph in [Graph::Sector, Graph::None, Graph::File("edges.csv".into())] {
        let rules = Rules { graph: Some(graph), test_from: Some(date("2024-01-01")), ..Rules::default() };
        assert_eq!(serde_json::from_str::<Rules>(&serde_json::to_string(&rules).unwrap()).unwrap(), rules);
    }
    std::assert_matches!(Graph::File("none".into()).to_string().parse(), Ok(Graph::File(_)));
    assert!(serde_json::from_str::<Rules>(r#"{"lookbak":3}"#).is_err());
}
