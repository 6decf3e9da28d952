//! Pretrained word vectors, from GloVe's text format.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use super::Vocabulary;
use crate::limits::WORD_LINE_MIB;
use crate::table::file::open_text;
use crate::{Error, Result};

const LONGEST_LINE: u64 = WORD_LINE_MIB << 20;

/// The vectors that a file has for a vocabulary's words.
#[derive(Clone, Debug, PartialEq)]
pub struct WordVectors {
    /// Floats in each.
    pub width: usize,
    /// By the word's number.
    pub vectors: BTreeMap<u32, Vec<f32>>,
}

impl WordVectors {
    /// Reads lines of a word and its numbers, gzipped or not. Of a word in several letter cases the first counts, and
    /// the line of two counts that word2vec and fastText put on top is skipped.
    pub fn read(path: &Path, vocabulary: &Vocabulary) -> Result<Self> {
        let (mut reader, mut bytes) = (BufReader::new(open_text(path, None)?), Vec::new());
        let (mut width, mut vectors) = (None, BTreeMap::new());
        for line in 1.. {
            bytes.clear();
            let read = reader.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut bytes);
            match read.map_err(|error| Error::line(path, line, error))? as u64 {
                0 => break,
                LONGEST_LINE => {
                    return Err(Error::line(
                        path,
                        line,
                        format!("this line is longer than {WORD_LINE_MIB} MiB: is it a text file?"),
                    ));
                }
                _ => {}
            }
            let text = String::from_utf8_lossy(&bytes);
            let fields: Vec<&str> = text.split_ascii_whitespace().collect();
            let is_header = width.is_none() && fields.len() == 2 && fields.iter().all(|n| n.parse::<u64>().is_ok());
            if fields.is_empty() || is_header {
                continue;
            }
            let first = width.is_none();
            let width = *width.get_or_insert(fields.len() - 1);
            if width == 0 || fields.len() <= width {
                let (wanted, found) =
                    (if first { "its numbers".into() } else { format!("{width} numbers") }, fields.len());
                let cause =
                    format!("a line must hold a word and {wanted}, separated by spaces; this has {found} fields");
                return Err(Error::line(path, line, cause));
            }
            let number = vocabulary.number(&fields[0].to_lowercase()).filter(|number| !vectors.contains_key(number));
            // Some of GloVe's words have a space in them, and none of ours has.
            let has_space = fields.len() > width + 1 && fields[1].parse::<f32>().is_err();
            if (first || number.is_some()) && !has_space {
                let vector = parse(&fields[1..], width).map_err(|cause| Error::line(path, line, cause))?;
                vectors.extend(number.map(|number| (number, vector)));
            }
        }
        match width {
            Some(width) if !vectors.is_empty() => Ok(Self { width, vectors }),
            _ => Err(Error::file(path, "this file has a vector for none of the words in the training days' posts")),
        }
    }
}

fn parse(fields: &[&str], width: usize) -> std::result::Result<Vec<f32>, String> {
    if fields.len() != width {
        return Err(format!("this word has {} numbers, and the first has {width}", fields.len()));
    }
    let number = |field: &&str| {
        let value = field.parse().ok().filter(|value: &f32| value.is_finite());
        value.ok_or_else(|| format!("{:?} is not a finite number", field.chars().take(40).collect::<String>()))
    };
    fields.iter().map(number).collect()
}
