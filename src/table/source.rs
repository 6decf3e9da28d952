//! A table that can be read, as often as is needed.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::{Schema, SchemaRef};
use jiff::Timestamp;

use super::ReadOptions;
use super::file::Format;
use crate::{Error, Result};

/// A table: Arrow batches in memory, or a file that is streamed as such batches.
#[derive(Clone, Debug)]
pub struct Source {
    name: PathBuf,
    pub(super) origin: Origin,
    labels: Vec<String>,
    pub(super) options: Arc<ReadOptions>,
}

#[derive(Clone, Debug)]
pub(super) enum Origin {
    File(Format),
    Memory(SchemaRef, Arc<[RecordBatch]>),
}

impl Source {
    /// Batches of one schema, which are not copied. Messages call the table `name`.
    pub fn batches(name: &str, batches: impl IntoIterator<Item = RecordBatch>) -> Result<Self> {
        let batches: Arc<[RecordBatch]> = batches.into_iter().collect();
        let schema = batches.first().map_or_else(|| Arc::new(Schema::empty()), RecordBatch::schema);
        if batches.iter().any(|batch| batch.schema_ref().fields() != schema.fields()) {
            return Err(Error::file(name.as_ref(), "these batches do not all have the same columns"));
        }
        Ok(Self::new(name.into(), Origin::Memory(schema, batches)))
    }

    /// A file, in the format that its ending tells, or else of delimited text.
    pub fn file(path: impl Into<PathBuf>) -> Self {
        let path = path.into();
        let format = Format::of(&path).unwrap_or(Format::Delimited);
        Self::file_of(path, format)
    }

    pub(crate) fn file_of(path: PathBuf, format: Format) -> Self {
        Self::new(path, Origin::File(format))
    }

    fn new(name: PathBuf, origin: Origin) -> Self {
        Self { name, origin, labels: Vec::new(), options: Arc::default() }
    }

    /// Gives it names that may say what all of its rows are about, as `AAPL` does for `prices/AAPL.csv`. Of several,
    /// the last is the table's own, and the others are those of its folders.
    pub fn labelled(self, labels: impl IntoIterator<Item: Into<String>>) -> Self {
        Self { labels: labels.into_iter().map(Into::into).collect(), ..self }
    }

    pub(crate) fn with_options(self, options: &Arc<ReadOptions>) -> Self {
        Self { options: options.clone(), ..self }
    }

    /// Its file, or the name that it was given.
    pub fn name(&self) -> &Path {
        &self.name
    }

    pub(crate) fn labels(&self) -> &[String] {
        &self.labels
    }

    pub(crate) fn is_file(&self) -> bool {
        matches!(self.origin, Origin::File(_))
    }

    /// When it was last changed, if that is known.
    pub(crate) fn saved(&self) -> Option<Timestamp> {
        let Origin::File(_) = self.origin else { return None };
        self.name.metadata().and_then(|about| about.modified()).ok()?.try_into().ok()
    }
}
