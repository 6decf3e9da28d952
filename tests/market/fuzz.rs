//! Damaged files are read or refused, and never panic. `PROPTEST_CASES` and `PROPTEST_RNG_SEED` make a longer run.

use std::fs;
use std::io::Read;
use std::path::Path;

use mansf::market::{Market, Rules};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

use crate::folder::{Folder, zigzag};

const PIECES: [&str; 24] = [
    "\n",
    "\r",
    "\"",
    ",",
    ";",
    "\t",
    "\\",
    "[",
    "]",
    "{",
    "}",
    ":",
    "-",
    "é",
    "\u{feff}",
    "\0",
    "NaN",
    "null",
    "1e999",
    "99999999999999999999",
    "9999-12-31",
    "0000-01-01T00:00:00Z",
    "{\"data\":[",
    "('Close', '",
];

/// The name and the unpacked bytes of a file of each format.
fn samples() -> Vec<(String, Vec<u8>)> {
    let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures");
    let within = |folder: &Path| fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let files = within(&fixtures.join("formats")).flat_map(|kind| within(&kind)).flat_map(|case| within(&case));
    let mut files: Vec<_> = files.filter(|path| path.is_file()).collect();
    files.extend(["format-1/data/companies.csv", "scores/predictions.csv"].map(|file| fixtures.join(file)));
    files.sort();
    let sample = |path: &std::path::PathBuf| {
        let (name, bytes) = (path.file_name().unwrap().to_str().unwrap(), fs::read(path).unwrap());
        let Some(plain) = name.strip_suffix(".gz") else { return (name.to_owned(), bytes) };
        let mut unpacked = Vec::new();
        let packed = flate2::read::GzDecoder::new(&bytes[..]).read_to_end(&mut unpacked).is_ok();
        (plain.to_owned(), if packed { unpacked } else { bytes })
    };
    files.iter().map(sample).collect()
}

fn settings() -> ProptestConfig {
    let given = ProptestConfig::default();
    let rng_seed = if given.rng_seed == RngSeed::Random { RngSeed::Fixed(0) } else { given.rng_seed };
    ProptestConfig { cases: given.cases.max(2000), rng_seed, failure_persistence: None, ..given }
}

/// Where to cut, how many bytes, and what to put there.
fn damage() -> impl Strategy<Value = (Index, usize, Vec<u8>)> {
    prop_oneof![
        (any::<Index>(), Just(1), any::<u8>().prop_map(|byte| vec![byte])),
        (any::<Index>(), 0..12usize, select(&PIECES[..]).prop_map(Vec::from)),
        (any::<Index>(), 0..2000usize, Just(Vec::new())),
    ]
}

proptest! {
    #![proptest_config(settings())]

    #[test]
    fn a_damaged_file_is_read_or_named((name, mut bytes) in select(samples()), edits in prop::collection::vec(damage(), 1..4)) {
        for (place, cut, put) in edits {
            let start = place.index(bytes.len() + 1);
            bytes.splice(start..bytes.len().min(start + cut), put);
        }
        let folder = Folder::new().stock("A", "2024-01-01", &zigzag(20)).file(&name, bytes);
        let (path, rules) = (folder.0.path(), Rules { posts_timezone: Some("UTC".into()), ..Rules::default() });
        let read = Market::read(path, &rules).and_then(|market| {
            assert!(market.summary().to_string().contains("stocks"));
            if name == "predictions.csv" { market.read_predictions(&path.join(&name)).map(drop) } else { Ok(()) }
        });
        if let Err(error) = read {
            prop_assert!(error.to_string().starts_with(path.to_str().unwrap()), "{error}");
        }
    }
}
