//! The limits on input. docs/data.md states each.

/// Stocks and days are 16 bits each in a dropout key.
pub const STOCKS: usize = 65_535;
pub const DAYS: usize = 65_535;
/// Stocks times days.
pub const STOCK_DAYS: usize = 500_000_000;
/// Edges between the stocks of a sector. mansf makes these itself, so no file's size bounds them.
pub const SECTOR_EDGES: usize = 50_000_000;
pub const EMBEDDING_WIDTH: usize = 65_535;
/// The trading days that a prediction looks ahead.
pub const HORIZON: usize = 260;
/// The columns of the user's table of features.
pub const FEATURES: usize = 512;
/// Stocks times days times features.
pub const FEATURE_VALUES: usize = 4_000_000_000;
/// The kinds of relation that get a bias. An edge holds a bit for each, beside the 16 bits of its stock.
pub const RELATION_KINDS: usize = 16;
/// The entries in the lists of all stocks' neighbours. A stock has another list for each day on which its edges change.
pub const LISTED_NEIGHBOURS: usize = 500_000_000;

/// The size of a row of delimited text, a line of JSON Lines or an object of JSON.
pub const ROW_MIB: usize = 16;
pub const ROW_BYTES: usize = ROW_MIB << 20;
/// The size of a header, with everything above it. Thousands of stocks side by side make a long one.
pub const HEADER_MIB: usize = 1;
/// The size of a Parquet cell, which any number of rows can repeat at no cost to the file.
pub const CELL_MIB: usize = 1;
/// The size of a line of word vectors.
pub const WORD_LINE_MIB: u64 = 1;
pub const JSON_DEPTH: usize = 128;
/// The depth of the groups in a Parquet schema. A list takes two levels.
pub const PARQUET_DEPTH: usize = 64;
pub const FOLDER_DEPTH: usize = 16;

/// A file may unpack to so many times its size, beyond the first mebibytes.
const EXPANSION: u64 = 300;
const FREE_MIB: u64 = 64;

pub fn check_expansion(packed: u64, unpacked: u64) -> Result<(), String> {
    if unpacked <= (FREE_MIB << 20) + EXPANSION * packed {
        return Ok(());
    }
    Err(format!(
        "this file unpacks to over {EXPANSION} times its size, which is the limit; save it without compression"
    ))
}

pub fn check_count(what: &str, count: usize, most: usize) -> Result<(), String> {
    if count <= most { Ok(()) } else { Err(format!("too many {what}: {count}, and the limit is {most}")) }
}

pub fn too_long(what: &str, mebibytes: usize) -> String {
    format!("this {what} is longer than {mebibytes} MiB, which is the limit")
}
