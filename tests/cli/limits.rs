//! Input past each stated limit is refused within little memory.

use std::fmt::Write as _;
use std::fs;
use std::io::Write as _;
use std::process::Command;

use flate2::write::GzEncoder;
use jiff::ToSpan;
use jiff::civil::{Date, date};
use mansf::market::{Cells, Table};
use parquet::arrow::ArrowWriter;
use parquet::basic::{Compression, Encoding};
use parquet::file::properties::{WriterProperties, WriterPropertiesBuilder, WriterVersion};

use crate::{Shell, assert_refusal};

const PRICES: &str = "ticker,date,high,low,close\nA,2024-01-02,2,1,1.5\nA,2024-01-03,2,1,1.6\n";
const MIB: usize = 1 << 20;

/// `inspect`, on Linux with at most 400 MB of data.
fn inspect(shell: &Shell) -> Command {
    if !cfg!(target_os = "linux") {
        return shell.command("inspect .");
    }
    let mut command = Command::new("sh");
    command.args(["-c", "ulimit -d 400000 && exec \"$0\" inspect .", env!("CARGO_BIN_EXE_mansf")]);
    command.current_dir(shell.path()).env("RAYON_NUM_THREADS", "2");
    command
}

fn assert_refused(file: &str, contents: impl AsRef<[u8]>, causes: &[&str]) {
    let shell = Shell::new();
    shell.write("prices.csv", PRICES);
    shell.write(file, contents);
    assert_refusal(inspect(&shell), causes);
}

/// `start`, and then `filler` for a gigabyte.
fn bomb(start: &str, filler: &str) -> Vec<u8> {
    let pack = |text: &str| {
        let mut packed = GzEncoder::new(Vec::new(), flate2::Compression::best());
        packed.write_all(text.as_bytes()).unwrap();
        packed.finish().unwrap()
    };
    [pack(start), pack(&filler.repeat(MIB / filler.len())).repeat(1024)].concat()
}

fn bars(bars: impl Iterator<Item = (usize, Date)>) -> String {
    let mut text = "ticker,date,high,low,close\n".to_owned();
    bars.for_each(|(stock, date)| writeln!(text, "S{stock},{date},2,1,1.5").unwrap());
    text
}

fn days() -> impl Iterator<Item = Date> {
    date(1801, 1, 1).series(1.day())
}

#[test]
fn stocks_days_and_edges() {
    let one_day = |stocks: usize| bars((0..stocks).map(|stock| (stock, date(2024, 1, 2))));
    assert_refused("prices.csv", one_day(70_000), &["prices.csv:65538", "too many stocks", "65535"]);
    assert_refused("prices.csv", bars(days().take(65_536).map(|day| (0, day))), &["too many trading days: 65536"]);
    assert_refused("prices.csv", bars((0..23_000).zip(days())), &["too many stocks times days"]);

    let shell = Shell::new();
    shell.write("prices.csv", one_day(10_001));
    shell.write(
        "companies.csv",
        String::from_iter(["ticker,sector\n".into()].into_iter().chain((0..10_001).map(|n| format!("S{n},a\n")))),
    );
    assert_refusal(inspect(&shell), &["too many pairs of stocks in one sector", "--graph"]);
}

#[test]
fn below_the_limits_memory_goes_by_the_bars() {
    let shell = Shell::new();
    shell.write("prices.csv", bars((0..4000).zip(days())));
    let output = inspect(&shell).output().unwrap();
    assert!(String::from_utf8_lossy(&output.stdout).contains("S3999"), "{output:?}");
}

#[test]
fn long_lines() {
    assert_refused(
        "posts.csv.gz",
        bomb("created_at,text\n\n2024-01-02,\"", "a\n"),
        &["posts.csv.gz:3", "16 MiB", "quote"],
    );
    assert_refused("posts.csv.gz", bomb("created_at,text", ",a"), &["posts.csv.gz:1", "header is longer than 1 MiB"]);
    assert_refused("posts.jsonl.gz", bomb("\n{\"text\":\"", "a"), &["posts.jsonl.gz:2", "16 MiB"]);
    assert_refused("posts.json.gz", bomb("[\n{\"text\":\"", "a"), &["posts.json.gz:2", "16 MiB"]);
}

#[test]
fn nesting() {
    for start in ["", "{\"text\":", "{\"data\":"] {
        assert_refused("posts.json.gz", bomb(start, "["), &["posts.json.gz:1", "within each other", "128"]);
    }
    let shell = Shell::new();
    fs::create_dir_all(shell.path().join("prices").join("a/".repeat(17))).unwrap();
    assert_refusal(inspect(&shell), &["too many folders within each other"]);
}

#[test]
fn unpacked_size() {
    let padding = " ".repeat(4095) + "\n";
    assert_refused("posts.jsonl.gz", bomb("", &padding), &["posts.jsonl.gz", "300 times its size"]);
    assert_refused("posts.parquet.gz", bomb("PAR1", "a"), &["posts.parquet.gz", "300 times its size"]);

    for (text, rows, cause) in [("a".repeat(MIB / 2), 1000, "300 times its size"), ("a".repeat(2 * MIB), 1, "1 MiB")] {
        let shell = Shell::new();
        shell.write("prices.csv", PRICES);
        let dates = Cells::Dates(vec![Some(date(2024, 1, 2)); rows]);
        Table::new(vec![("created_at", dates), ("text", Cells::Text(vec![&text; rows]))])
            .save(&shell.path().join("posts.parquet"))
            .unwrap();
        assert_refusal(inspect(&shell), &["posts.parquet", cause]);
    }
}

/// Two hundred posts, whose texts are stored as `how` says.
fn parquet(how: WriterPropertiesBuilder) -> Vec<u8> {
    let texts = Vec::from_iter((0..200).map(|post| format!("$A {}", "up ".repeat(post % 7))));
    let columns = vec![
        ("text", Cells::Text(texts.iter().map(String::as_str).collect())),
        ("created_at", Cells::Text(vec!["2024-01-02"; 200])),
    ];
    let batch = Table::new(columns).batch().unwrap();
    let mut file = ArrowWriter::try_new(Vec::new(), batch.schema(), Some(how.build())).unwrap();
    file.write(&batch).unwrap();
    file.into_inner().unwrap()
}

/// The file with the first `from` replaced, and as many later bytes of its page overwritten as `to` is longer.
fn doctored(mut file: Vec<u8>, from: &[u8], to: &[u8], keep: usize) -> Vec<u8> {
    let at = file.windows(from.len()).position(|bytes| bytes == from).unwrap();
    let rest = file[at + from.len()..][..keep].to_vec();
    file[at..][..to.len() + keep].copy_from_slice(&[to, &rest].concat());
    file
}

#[test]
fn a_parquet_file_cannot_ask_for_more_than_its_size_allows() {
    const TWO_BILLION: [u8; 5] = [0xfe, 0xff, 0xff, 0xff, 0x0f];
    let snappy = || parquet(WriterProperties::builder().set_compression(Compression::SNAPPY));
    // The first page is the dictionary of 7 texts. Its header has its kind, its two sizes, and that count.
    let file = snappy();
    let header = &file[4..][..file[7..].iter().position(|byte| *byte < 128).unwrap() + 4];
    let huge_page = doctored(snappy(), header, &[&header[..3], &TWO_BILLION].concat(), 12);
    let huge_dictionary = doctored(snappy(), &[0x4c, 0x15, 0x0e], &[&[0x4c, 0x15][..], &TWO_BILLION].concat(), 8);
    for file in [huge_page, huge_dictionary] {
        assert_refused("posts.parquet", file, &["posts.parquet", "300 times its size"]);
    }

    for encoding in [Encoding::DELTA_LENGTH_BYTE_ARRAY, Encoding::DELTA_BYTE_ARRAY] {
        for version in [WriterVersion::PARQUET_1_0, WriterVersion::PARQUET_2_0] {
            let file = parquet(
                WriterProperties::builder()
                    .set_dictionary_enabled(false)
                    .set_encoding(encoding)
                    .set_writer_version(version),
            );
            let shell = Shell::new();
            shell.write("prices.csv", PRICES);
            shell.write("posts.parquet", &file);
            assert_eq!(shell.json("inspect . --max-posts 200")["posts"], 200);
            // The lengths start with the size of a block, its parts, and their number.
            let huge =
                doctored(file, &[0x80, 0x01, 0x04, 0xc8, 0x01], &[&[0x80, 0x01, 0x04][..], &TWO_BILLION].concat(), 8);
            assert_refused("posts.parquet", huge, &["posts.parquet", "damaged"]);
        }
    }
}

#[test]
fn a_parquet_schema_cannot_nest_without_end() {
    // A version, then a list of 200,001 elements. Each group is required, is called "a", and has one child.
    let (group, leaf) = ([0x35, 0, 0x18, 1, b'a', 0x15, 2, 0], [0x15, 2, 0x25, 0, 0x18, 1, b'a', 0]);
    let footer =
        [&[0x15, 2, 0x19, 0xfc, 0xc1, 0x9a, 0x0c][..], &group.repeat(200_000), &leaf, &[0x16, 0, 0x19, 0x0c, 0]]
            .concat();
    let file = [b"PAR1", &footer[..], &(footer.len() as u32).to_le_bytes(), b"PAR1"].concat();
    assert_refused("posts.parquet", file, &["posts.parquet", "too many groups within each other"]);
}

#[test]
fn embedding_width() {
    let post = format!("{{\"created_at\":\"2024-01-02\",\"ticker\":\"A\",\"embedding\":[{}0]}}", "0,".repeat(65_535));
    assert_refused("posts.jsonl", post, &["posts.jsonl:1", "too many numbers in an embedding: 65536"]);
}
