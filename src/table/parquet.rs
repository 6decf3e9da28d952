//! Parquet files as Arrow batches, a few rows at a time and only in the columns that are asked for.

use std::collections::BTreeSet;
use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, RecordBatch};
use arrow_schema::{DataType, Schema, TimeUnit};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder,
};
use parquet::basic::{Compression, Type};

use super::arrow::{Layout, with_leaves};
use super::file::open_seekable;
use super::parquet_limits::{Budget, Outcome, check_pages, check_schema};
use super::request::Request;
use super::{CHUNK_BYTES, Source};
use crate::Error;
use crate::limits::{CELL_MIB, too_long};
use crate::panics::caught;

/// A batch has about a chunk's bytes, and no fewer or more rows than this.
const BATCH_ROWS: [u64; 2] = [64, 4096];

pub struct Parquet<'a> {
    path: &'a Path,
    batches: ParquetRecordBatchReader,
    budget: Budget,
}

impl<'a> Parquet<'a> {
    pub fn open(source: &'a Source, request: &Request) -> crate::Result<(Self, Layout)> {
        let path = source.name();
        guarded(path, || {
            let (file, packed) = (open_seekable(path)?, path.metadata()?.len());
            check_schema(&file, Budget::of(packed))?;
            let found = ArrowReaderMetadata::load(&file, ArrowReaderOptions::new())?;
            let layout = Layout::new(source, request, found.schema())?;
            let used =
                BTreeSet::from_iter(layout.records.iter().flat_map(|places| places.cells.iter().flatten().copied()));
            let options = ArrowReaderOptions::new().with_schema(Arc::new(schema_to_read(&found)));
            let metadata = ArrowReaderMetadata::try_new(found.metadata().clone(), options)?;
            let row_bytes = check_columns(&file, &metadata, &used, packed)?;
            let batches = ParquetRecordBatchReaderBuilder::new_with_metadata(file, metadata)
                .with_projection(ProjectionMask::leaves(found.parquet_schema(), used))
                .with_batch_size((CHUNK_BYTES as u64 / row_bytes).clamp(BATCH_ROWS[0], BATCH_ROWS[1]) as usize)
                .build()?;
            Ok((Self { path, batches, budget: Budget::of(packed) }, layout))
        })
    }

    pub fn next_batch(&mut self) -> crate::Result<Option<RecordBatch>> {
        guarded(self.path, || {
            let Some(batch) = self.batches.next().transpose()? else { return Ok(None) };
            for column in batch.columns() {
                self.budget.spend(unpacked_bytes(column)?)?;
            }
            Ok(Some(batch))
        })
    }
}

/// Text is read as views, so that a long cell takes its memory once however many rows repeat it. INT96 is UTC.
fn schema_to_read(found: &ArrowReaderMetadata) -> Schema {
    let mut stored = found.parquet_schema().columns().iter().map(|leaf| leaf.physical_type());
    Schema::new(with_leaves(found.schema().fields(), &mut |kind| {
        let kind = if let DataType::Dictionary(_, words) = kind { words } else { kind };
        match (stored.next(), kind) {
            (Some(Type::INT96), _) => DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into())),
            (_, DataType::Utf8 | DataType::LargeUtf8) => DataType::Utf8View,
            (_, DataType::Binary | DataType::LargeBinary) => DataType::BinaryView,
            _ => kind.clone(),
        }
    }))
}

/// Refuses what the `used` leaves say of their size or compression, and returns the mean bytes in a row of them.
fn check_columns(file: &File, metadata: &ArrowReaderMetadata, used: &BTreeSet<usize>, packed: u64) -> Outcome<u64> {
    let (mut rows, mut bytes) = (0u64, 0u64);
    let [mut values, mut pages] = [packed; 2].map(Budget::of);
    for group in metadata.metadata().row_groups() {
        rows = rows.saturating_add(group.num_rows().try_into()?);
        for column in used.iter().map(|&leaf| group.column(leaf)) {
            // A null takes the room of a value.
            let width = u64::try_from(column.column_descr().type_length().max(4))?;
            let size =
                u64::try_from(column.num_values())?.saturating_mul(width).max(column.uncompressed_size().try_into()?);
            values.spend(size)?;
            bytes = bytes.saturating_add(size);
            use Compression::{GZIP, SNAPPY, UNCOMPRESSED, ZSTD};
            if !matches!(column.compression(), UNCOMPRESSED | SNAPPY | GZIP(_) | ZSTD(_)) {
                return Err("this compression is not read; save the file with snappy, zstd or gzip".into());
            }
            check_pages(file, column, &mut pages)?;
        }
    }
    Ok(bytes / rows.max(1) + 1)
}

/// Counts a repeated text each time.
fn unpacked_bytes(array: &dyn Array) -> Result<u64, String> {
    let total = |lengths: &mut dyn Iterator<Item = u32>| {
        lengths
            .map(|bytes| if bytes as usize <= CELL_MIB << 20 { Ok(u64::from(bytes)) } else { Err(()) })
            .sum::<Result<u64, _>>()
    };
    match array.data_type() {
        DataType::Utf8View => total(&mut array.as_string_view().lengths()),
        DataType::BinaryView => total(&mut array.as_binary_view().lengths()),
        DataType::List(_) => return unpacked_bytes(array.as_list::<i32>().values()),
        DataType::LargeList(_) => return unpacked_bytes(array.as_list::<i64>().values()),
        DataType::Struct(_) => return array.as_struct().columns().iter().map(|field| unpacked_bytes(field)).sum(),
        _ => Ok(4 * array.len() as u64),
    }
    .map_err(|()| too_long("cell", CELL_MIB))
}

fn guarded<T>(path: &Path, read: impl FnOnce() -> Outcome<T>) -> crate::Result<T> {
    let read = caught(read).map_err(|cause| Error::file(path, format!("this Parquet file is damaged: {cause}")))?;
    read.map_err(|error| error.downcast::<Error>().map_or_else(|error| Error::file(path, error), |own| *own))
}
