//! Markets from Arrow batches, and the types that Parquet files bring.

use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use arrow_array::types::{Float64Type, Int8Type};
use arrow_array::{
    ArrayRef, BooleanArray, Date32Array, DictionaryArray, FixedSizeBinaryArray, Float64Array, ListArray, RecordBatch,
    StringArray, TimestampSecondArray,
};
use mansf::market::{Market, Rules, Source, Tables};
use parquet::arrow::ArrowWriter;
use parquet::data_type::{ByteArrayType, Int96, Int96Type};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;

use crate::folder::{Folder, texts, texts_on, zigzag};

/// 2024-01-11, in days since 1970.
const THURSDAY: i32 = 19_733;
const DAY: i64 = 86_400;

fn batch<const N: usize>(columns: [(&str, ArrayRef); N]) -> RecordBatch {
    RecordBatch::try_from_iter(columns).unwrap()
}

fn words(words: &[&str]) -> ArrayRef {
    Arc::new(StringArray::from(words.to_vec()))
}

fn prices(closes: [Option<f64>; 4]) -> RecordBatch {
    let closes: ArrayRef = Arc::new(Float64Array::from(closes.to_vec()));
    batch([
        ("Symbol", Arc::new(DictionaryArray::<Int8Type>::from_iter(["A", "A", "B", "B"]))),
        ("Date", Arc::new(Date32Array::from(vec![THURSDAY, THURSDAY + 1, THURSDAY, THURSDAY + 1]))),
        ("High", closes.clone()),
        ("Low", closes.clone()),
        ("Close", closes),
    ])
}

fn save(folder: &Folder, name: &str, batch: &RecordBatch) {
    let mut file =
        ArrowWriter::try_new(File::create(folder.0.path().join(name)).unwrap(), batch.schema(), None).unwrap();
    file.write(batch).unwrap();
    file.close().unwrap();
}

#[test]
fn batches_in_memory_give_the_market_that_their_files_do() {
    let friday = i64::from(THURSDAY + 1) * DAY;
    let ids = FixedSizeBinaryArray::try_from_iter([[7u8; 16], [7; 16], [9; 16]].into_iter()).unwrap();
    let vectors = [[1.0, 2.0], [1.0, 2.0], [3.0, 4.0]].map(|vector| Some(vector.map(Some)));
    let posts = batch([
        ("id", Arc::new(ids)),
        ("ticker", words(&["A", "A", "B"])),
        ("created_at", Arc::new(TimestampSecondArray::from(vec![friday + 54_060; 3]).with_timezone("Asia/Tokyo"))),
        ("text", words(&["up", "up", "down"])),
        ("embedding", Arc::new(ListArray::from_iter_primitive::<Float64Type, _, _>(vectors))),
    ]);
    let (prices, relations) =
        (prices([8.0, 10.0, 4.0, 3.0].map(Some)), batch([("source", words(&["A"])), ("target", words(&["B"]))]));
    let folder = Folder::new();
    [("prices", &prices), ("posts", &posts), ("relations", &relations)]
        .iter()
        .for_each(|(name, batch)| save(&folder, &format!("{name}.parquet"), batch));
    let tables = Tables {
        prices: vec![Source::batches("prices", [prices.slice(0, 1), prices.slice(1, 3)]).unwrap()],
        posts: vec![Source::batches("posts", [posts.slice(2, 1), posts.slice(0, 2)]).unwrap()],
        relations: Some(Source::batches("relations", [relations]).unwrap()),
        ..Tables::default()
    };
    for market in [Market::from_tables(tables, &Rules::default()).unwrap(), folder.read()] {
        assert_eq!([market.day_return(1, 0), market.day_return(1, 1)], [Some(0.25), Some(-0.25)]);
        assert_eq!((market.edges(), texts(&market, 1, 0)), (&[(0, 1)][..], vec!["up".to_owned()]));
        let mut vector = [0.0; 2];
        market.posts().embedding(1, &mut vector).unwrap();
        assert_eq!((vector, market.summary().dropped.duplicate_posts), ([3.0, 4.0], 1));
    }
}

#[test]
fn a_table_in_memory_is_named_with_its_row() {
    let read = |batches: Vec<RecordBatch>| {
        let tables = Tables { prices: vec![Source::batches("my prices", batches)?], ..Tables::default() };
        Market::from_tables(tables, &Rules::default())
    };
    let dropped = read(vec![prices([Some(8.0), Some(f64::NAN), None, Some(0.0)])]).unwrap().summary().dropped;
    assert_eq!(
        (dropped.blank_bars, dropped.glitches[0].line, &*dropped.glitches[0].table),
        (2, 4, Path::new("my prices"))
    );
    let whole = prices([Some(1.0); 4]);
    let message = read(vec![whole.project(&[0, 1, 4]).unwrap()]).unwrap_err().to_string();
    assert!(
        message.starts_with(r#"my prices: there is no column for high, low; the columns found are "Symbol""#),
        "{message}"
    );
    assert!(
        read(vec![whole.clone(), whole.project(&[0, 1]).unwrap()]).unwrap_err().to_string().contains("same columns")
    );
}

#[test]
fn a_midnight_in_the_columns_own_zone_is_a_date() {
    let folder = Folder::new().stock("A", "2024-01-11", &zigzag(4));
    let in_los_angeles =
        TimestampSecondArray::from(vec![i64::from(THURSDAY) * DAY + 8 * 3600]).with_timezone("America/Los_Angeles");
    save(&folder, "posts.parquet", &batch([("date", Arc::new(in_los_angeles)), ("text", words(&["$A"]))]));
    assert_eq!(texts_on(&folder.read(), "2024-01-12"), ["$A"]);
}

#[test]
fn int96_is_utc() {
    let folder = Folder::new().stock("A", "2024-01-11", &zigzag(4));
    let schema =
        parse_message_type("message posts { required int96 created_at; required binary text (STRING); }").unwrap();
    let file = File::create(folder.0.path().join("posts.parquet")).unwrap();
    let mut file = SerializedFileWriter::new(file, schema.into(), Arc::default()).unwrap();
    let (mut group, mut time, nanoseconds) =
        (file.next_row_group().unwrap(), Int96::new(), 22 * 3600 * 1_000_000_000u64);
    time.set_data(nanoseconds as u32, (nanoseconds >> 32) as u32, 2_440_588 + THURSDAY as u32);
    let mut column = group.next_column().unwrap().unwrap();
    column.typed::<Int96Type>().write_batch(&[time], None, None).unwrap();
    column.close().unwrap();
    let mut column = group.next_column().unwrap().unwrap();
    column.typed::<ByteArrayType>().write_batch(&["$A".into()], None, None).unwrap();
    column.close().unwrap();
    group.close().unwrap();
    file.close().unwrap();
    // As a time in Tokyo it would be from before Thursday's close in New York.
    let market = folder.read_by(&Rules { posts_timezone: Some("Asia/Tokyo".into()), ..Rules::default() });
    assert_eq!(texts_on(&market, "2024-01-12"), ["$A"]);
}

#[test]
fn a_boolean_column_is_read() {
    let folder = Folder::new().stock("A", "2024-01-11", &zigzag(4));
    let predictions = batch([
        ("ticker", words(&["A", "A"])),
        ("target_date", Arc::new(Date32Array::from(vec![THURSDAY + 1, THURSDAY + 4]))),
        ("p_up", Arc::new(Float64Array::from(vec![0.25, 0.75]))),
        ("in_sample", Arc::new(BooleanArray::from(vec![true, false]))),
    ]);
    save(&folder, "calls.parquet", &predictions);
    let file = folder.read().read_predictions(&folder.0.path().join("calls.parquet")).unwrap();
    assert_eq!((file.predictions.len(), file.last_in_sample), (2, Some(1)));
}
