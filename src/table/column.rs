//! The columns that a reader asks for, and the names that they go by.

use xxhash_rust::const_xxh3::xxh3_64;

/// A column's names, the most trusted first. Case, spaces and punctuation do not count.
#[derive(Clone, Copy, Debug)]
pub struct Column {
    /// What messages and the setting `columns` call it.
    pub label: &'static str,
    /// A hash of the label: columns are told apart for every cell that is read.
    pub key: u64,
    names: &'static [&'static str],
    /// Whether JSON may hold a list or an object here.
    pub nested: bool,
    /// Whether a first column without a heading is this one, as pandas writes an index that has no name.
    pub may_be_unnamed: bool,
}

impl Column {
    pub const fn new(label: &'static str, names: &'static [&'static str]) -> Self {
        Self { label, key: xxh3_64(label.as_bytes()), names, nested: false, may_be_unnamed: false }
    }

    pub const fn nested(self) -> Self {
        Self { nested: true, ..self }
    }

    pub const fn or_unnamed(self) -> Self {
        Self { may_be_unnamed: true, ..self }
    }

    /// The place of a heading among this column's names.
    pub fn rank(&self, heading: &Heading) -> Option<usize> {
        self.names.iter().position(|name| heading.is(name))
    }

    /// Whether a user who writes `label` means this column.
    pub fn has_label(&self, label: &str) -> bool {
        Heading::new(label) == Heading::new(self.label)
    }
}

/// The columns that a reader asks for: the required ones, then the optional.
#[derive(Clone, Copy)]
pub struct Wanted {
    /// What the user calls this kind of table, to limit an option to it.
    pub table: &'static str,
    pub columns: &'static [Column],
    pub required: usize,
    /// The column whose values may instead head groups of the other columns, side by side.
    pub group: Option<Column>,
    /// Whether we may have written it, and so in UTF-8. Only an encoding that names this table then applies to it.
    pub may_be_ours: bool,
}

impl Wanted {
    pub const fn new(table: &'static str, columns: &'static [Column], required: usize) -> Self {
        Self { table, columns, required, group: None, may_be_ours: false }
    }

    pub const fn or_ours(self) -> Self {
        Self { may_be_ours: true, ..self }
    }

    pub fn slot(&self, column: Column) -> Option<usize> {
        self.columns.iter().position(|wanted| wanted.key == column.key)
    }
}

/// A heading's letters and digits in lower case, up to any unit in brackets. It stays on the stack because
/// every key of every post may become one.
#[derive(PartialEq, Eq)]
pub struct Heading {
    letters: [u8; 32],
    len: usize,
}

impl Heading {
    pub fn new(text: impl AsRef<[u8]>) -> Self {
        let mut heading = Self { letters: [0; 32], len: 0 };
        let name = text.as_ref().iter().take_while(|&&byte| byte != b'(').filter(|byte| byte.is_ascii_alphanumeric());
        for (slot, byte) in heading.letters.iter_mut().zip(name) {
            *slot = byte.to_ascii_lowercase();
            heading.len += 1;
        }
        heading
    }

    pub fn is(&self, name: &str) -> bool {
        name.as_bytes() == &self.letters[..self.len]
    }
}
