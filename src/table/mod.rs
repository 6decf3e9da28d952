//! Tables from files or from Arrow batches, as typed columns. It knows no finance.

mod arrow;
mod column;
mod csv_writer;
mod decimal;
mod delimited;
pub(crate) mod file;
mod header;
mod json;
mod json_stream;
mod line_feed;
mod opening;
pub(crate) mod output;
mod parquet;
mod parquet_limits;
mod reader;
mod request;
mod rows;
mod source;
pub(crate) mod spelling;
mod spill;
mod value;
pub(crate) mod whole;

pub(crate) use self::column::{Column, Heading, Wanted};
pub(crate) use self::reader::TableReader;
pub use self::request::Filter;
pub(crate) use self::request::ReadOptions;
pub(crate) use self::rows::{Row, Rows};
pub use self::source::Source;
pub(crate) use self::spill::Spill;
pub(crate) use self::value::Value;
pub use self::whole::OutputFile;

/// About how much of a table one thread takes at once.
const CHUNK_BYTES: usize = 1 << 19;

const NOT_UTF8: &str = "this is not UTF-8 text; save the file as UTF-8";
