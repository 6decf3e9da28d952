//! One market as pandas, polars and pyarrow save it; see `tools/make_format_fixtures.py`.

use std::fs;
use std::path::{Path, PathBuf};

use mansf::Targets;
use mansf::market::{Graph, Rules, Summary};

use crate::folder::{Folder, date};
use crate::tiny::{GPU, train};

fn fixtures(kind: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/formats").join(kind)
}

fn copy(mut folder: Folder, root: &Path, from: &Path) -> Folder {
    for path in fs::read_dir(from).unwrap().map(|entry| entry.unwrap().path()) {
        folder = if path.is_dir() {
            copy(folder, root, &path)
        } else {
            folder.file(path.strip_prefix(root).unwrap().to_str().unwrap(), fs::read(&path).unwrap())
        };
    }
    folder
}

fn assemble(parts: &[PathBuf]) -> Folder {
    parts.iter().fold(Folder::new(), |folder, part| copy(folder, part, part))
}

#[test]
fn every_format_gives_the_same_counts_and_predictions() {
    let rules = Rules { posts_timezone: Some("America/New_York".into()), ..Rules::default() };
    let days = Targets::Between(date("2024-03-01"), date("2024-04-30"));
    let without_path = |summary| Summary { graph: Graph::None, ..summary };
    let mut compared = 0;
    for posts in ["text", "embedding"] {
        let kinds = ["prices", posts, "relations"];
        let clean = kinds.map(|kind| fixtures(kind).join("clean"));
        let folder = assemble(&clean);
        let market = folder.read_by(&rules);
        let summary = without_path(market.summary());
        assert!(summary.stocks == 3 && summary.edges == 1 && summary.posts > 25, "{summary}");
        let run = train(&market);
        let expected = run.predict(&GPU, &market, days).unwrap();

        for (part, kind) in kinds.into_iter().enumerate() {
            for entry in fs::read_dir(fixtures(kind)).unwrap() {
                let mut parts = clean.clone();
                parts[part] = entry.unwrap().path();
                let saved = assemble(&parts).read_by(&rules);
                assert_eq!(without_path(saved.summary()), summary, "{:?}", parts[part]);
                assert_eq!(run.predict(&GPU, &saved, days).unwrap(), expected, "{:?}", parts[part]);
                compared += 1;
            }
        }
    }
    assert_eq!(compared, 2 * (12 + 6 + 3));
}
