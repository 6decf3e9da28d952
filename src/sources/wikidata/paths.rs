//! The property paths that count as a relation.

use std::collections::BTreeSet;
use std::io::read_to_string;
use std::path::Path;

use super::claims::Id;
use crate::table::file::open_text;
use crate::{Error, Result};

const BUILT_IN: &str = include_str!("../../../assets/wikidata-paths.txt");

/// The source's property, and in a second-order path the target's.
pub struct Paths(BTreeSet<(Id, Option<Id>)>);

impl Paths {
    pub fn read(file: Option<&Path>) -> Result<Self> {
        let path = file.unwrap_or(Path::new("the built-in paths"));
        let text = match file {
            Some(_) => read_to_string(open_text(path, None)?).map_err(|error| Error::file(path, error))?,
            None => BUILT_IN.to_owned(),
        };
        let mut paths = BTreeSet::new();
        for (line, text) in (1..).zip(text.lines()) {
            let property = |text| Id::parse('P', text).map_err(|cause| Error::line(path, line, cause));
            for word in text.split('#').next().unwrap_or_default().split_whitespace() {
                let (first, second) =
                    word.split_once('_').map_or((word, None), |(first, second)| (first, Some(second)));
                paths.insert((property(first)?, second.map(property).transpose()?));
            }
        }
        if paths.is_empty() {
            return Err(Error::file(path, "no property path here: write one such as P127 or P127_P3320 on each line"));
        }
        Ok(Self(paths))
    }

    pub fn allows(&self, first: Id, second: Option<Id>) -> bool {
        self.0.contains(&(first, second))
    }
}
