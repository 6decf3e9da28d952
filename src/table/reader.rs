//! The one reader of tables, wherever they come from.

use std::sync::Arc;
use std::{iter, vec};

use arrow_array::RecordBatch;
use rayon::prelude::*;

use super::arrow::Layout;
use super::delimited::Delimited;
use super::file::Format;
use super::header::headings;
use super::json_stream::{JsonStream, Objects};
use super::parquet::Parquet;
use super::request::Request;
use super::rows::TextRows;
use super::source::Origin;
use super::{CHUNK_BYTES, Row, Rows, Source, json};
use crate::Result;

/// A batch in memory is shared out among threads in slices of so many rows.
const SLICE_ROWS: usize = 4096;

/// How many chunks are read at once, to be shared among the threads.
const CHUNKS: usize = 16;

/// A table being streamed.
pub struct TableReader<'a> {
    source: &'a Source,
    request: Arc<Request>,
    stream: Stream<'a>,
    current: Option<Rows<'a>>,
    next: usize,
    filtered: usize,
    chunk_bytes: usize,
}

enum Stream<'a> {
    Delimited(Box<Delimited<'a>>),
    Json(JsonStream<'a>),
    Arrow(Batches<'a>),
}

struct Batches<'a> {
    batches: Box<dyn Iterator<Item = Result<RecordBatch>> + Send + 'a>,
    layout: Layout,
    /// What is left of the last batch.
    records: vec::IntoIter<Rows<'a>>,
    rows_read: u64,
}

/// A run of rows. JSON is left unparsed, so that threads can share that work.
pub struct Chunk<'a>(Content<'a>);

enum Content<'a> {
    Rows(Rows<'a>),
    Json(TextRows<'a>, Objects),
}

impl<'a> TableReader<'a> {
    pub(super) fn open(source: &'a Source, request: Request) -> Result<Self> {
        let arrow =
            |batches, layout| Stream::Arrow(Batches { batches, layout, records: Vec::new().into_iter(), rows_read: 0 });
        let stream = match &source.origin {
            Origin::File(Format::Delimited) => Stream::Delimited(Box::new(Delimited::open(source.name(), &request)?)),
            Origin::File(format @ (Format::Json | Format::JsonLines)) => {
                Stream::Json(JsonStream::open(source.name(), *format == Format::JsonLines)?)
            }
            Origin::File(Format::Parquet) => {
                let (mut file, layout) = Parquet::open(source, &request)?;
                arrow(Box::new(iter::from_fn(move || file.next_batch().transpose())), layout)
            }
            Origin::Memory(schema, batches) => {
                let slices = batches.iter().flat_map(|batch| {
                    let slice = |first: usize| Ok(batch.slice(first, SLICE_ROWS.min(batch.num_rows() - first)));
                    (0..batch.num_rows()).step_by(SLICE_ROWS).map(slice)
                });
                arrow(Box::new(slices), Layout::new(source, &request, schema)?)
            }
        };
        Ok(Self {
            source,
            request: Arc::new(request),
            stream,
            current: None,
            next: 0,
            filtered: 0,
            chunk_bytes: CHUNK_BYTES,
        })
    }

    /// For a caller that may stop after a few rows.
    pub(super) fn in_small_chunks(self) -> Self {
        Self { chunk_bytes: CHUNK_BYTES / 128, ..self }
    }

    /// Whether the format leaves room for a point between thousands. Those who write so do not separate by commas.
    pub fn may_group_by_points(&self) -> bool {
        matches!(&self.stream, Stream::Delimited(table) if table.separator != b',')
    }

    pub(super) fn has_others(&self) -> bool {
        !self.request.others.is_empty()
    }

    /// In JSON, the keys of the first objects.
    pub(super) fn headings(mut self) -> Result<Vec<String>> {
        Ok(match &mut self.stream {
            Stream::Delimited(table) => headings(&table.titles),
            Stream::Arrow(batches) => headings(&batches.layout.titles),
            Stream::Json(stream) => {
                let objects = stream.read(CHUNK_BYTES)?;
                let keys: Vec<_> = objects.iter().flat_map(|(_, object)| json::keys(object)).collect();
                headings(&self.request.titles(keys.iter().map(String::as_str)))
            }
        })
    }

    /// Enough chunks to keep all threads busy; none at the end.
    pub fn next_chunks(&mut self) -> Result<Vec<Chunk<'a>>> {
        iter::from_fn(|| self.next_chunk().transpose()).take(CHUNKS).collect()
    }

    /// Like [`next_chunks`](Self::next_chunks), with the chunks parsed in parallel.
    pub fn next_parsed_chunks(&mut self) -> Result<Vec<Rows<'a>>> {
        let parsed: Vec<_> = self.next_chunks()?.into_par_iter().map(Chunk::parse).collect();
        parsed.into_iter().collect()
    }

    fn next_chunk(&mut self) -> Result<Option<Chunk<'a>>> {
        self.source.options.interrupt.check()?;
        let mut text = TextRows::new(self.source, &self.request);
        let content = match &mut self.stream {
            Stream::Delimited(table) => {
                table.read(&mut text, self.chunk_bytes)?;
                (!text.is_empty()).then(|| Content::Rows(text.finish()))
            }
            Stream::Json(stream) => Some(stream.read(self.chunk_bytes)?)
                .filter(|objects| !objects.is_empty())
                .map(|objects| Content::Json(text, objects)),
            Stream::Arrow(Batches { batches, layout, records, rows_read }) => {
                if records.as_slice().is_empty()
                    && let Some(batch) = batches.next().transpose()?
                {
                    *records = layout.rows(self.source, &self.request, &batch, *rows_read + 1)?.into_iter();
                    *rows_read += batch.num_rows() as u64;
                }
                records.next().map(Content::Rows)
            }
        };
        Ok(content.map(Chunk))
    }

    /// The next row that holds data and passes the filters.
    pub fn next_row(&mut self) -> Result<Option<Row<'_>>> {
        while self.current.as_ref().is_none_or(|rows| self.next == rows.len()) {
            let Some(chunk) = self.next_chunk()? else { return Ok(None) };
            self.filtered += self.current.insert(chunk.parse()?).filtered();
            self.next = 0;
        }
        self.next += 1;
        Ok(self.current.as_ref().map(|rows| rows.row(self.next - 1)))
    }

    /// How many rows [`next_row`](Self::next_row) has passed over for the user's filters.
    pub fn filtered(&self) -> usize {
        self.filtered
    }
}

impl<'a> Chunk<'a> {
    pub fn parse(self) -> Result<Rows<'a>> {
        match self.0 {
            Content::Rows(rows) => Ok(rows),
            Content::Json(mut text, objects) => {
                let mut shape = json::Shape::default();
                objects.iter().try_for_each(|(line, object)| json::parse(object, line, &mut text, &mut shape))?;
                Ok(text.finish())
            }
        }
    }
}
