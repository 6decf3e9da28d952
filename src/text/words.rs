//! A post as words, and the vocabulary that numbers them. Stored models depend on the spellings here.

use std::collections::HashMap;
use std::fs;
use std::path::Path;

use super::tokens::{Token, normalised, tokens};
use crate::{Error, Result};

/// Word 0, which stands for all that are not in the vocabulary.
const UNKNOWN: &str = "<unk>";
/// Rarer words train the unknown one, which would otherwise be new to the model when it predicts.
const FEWEST_USES: usize = 2;

/// The text's first `most` words, cashtags and emoji in lower case. Links, handles and numbers are `<url>`, `<user>`
/// and `<number>`, as in GloVe's Twitter vectors.
pub fn words(text: &str, most: usize) -> Vec<String> {
    let spell = |token| match token {
        Token::Word(word) if word.starts_with(|c: char| c.is_ascii_digit()) => "<number>".to_owned(),
        Token::Word(word) | Token::Emoji(word) => word.to_lowercase().replace('’', "'"),
        Token::Cashtag(ticker) => format!("${}", ticker.to_lowercase().replace('-', ".")),
        Token::Link => "<url>".to_owned(),
        Token::Handle => "<user>".to_owned(),
    };
    tokens(&normalised(text)).take(most).map(spell).collect()
}

/// Words by number, the most frequent first.
#[derive(Clone, Debug, PartialEq)]
pub struct Vocabulary {
    words: Vec<String>,
    numbers: HashMap<String, u32>,
}

impl Vocabulary {
    /// The unknown word, then the most frequent of those used at least twice: at most `size` in all.
    pub fn new(uses: HashMap<String, usize>, size: usize) -> Self {
        let mut uses: Vec<_> = uses.into_iter().filter(|&(_, uses)| uses >= FEWEST_USES).collect();
        uses.sort_unstable_by(|(a, a_uses), (b, b_uses)| b_uses.cmp(a_uses).then_with(|| a.cmp(b)));
        Self::of([UNKNOWN.to_owned()].into_iter().chain(uses.into_iter().map(|(word, _)| word)).take(size).collect())
    }

    /// Reads a file with a word on each line, `<unk>` on the first.
    pub fn read(path: &Path) -> Result<Self> {
        let text = fs::read_to_string(path).map_err(|error| Error::file(path, error))?;
        if text.lines().next() != Some(UNKNOWN) {
            return Err(Error::line(path, 1, format!("a vocabulary starts with {UNKNOWN}")));
        }
        Ok(Self::of(text.lines().map(str::to_owned).collect()))
    }

    fn of(words: Vec<String>) -> Self {
        Self { numbers: words.iter().cloned().zip(0..).collect(), words }
    }

    /// The words, in the order of their numbers.
    pub fn words(&self) -> &[String] {
        &self.words
    }

    /// A word's number, if it has one.
    pub fn number(&self, word: &str) -> Option<u32> {
        self.numbers.get(word).copied()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_are_spelt_one_way() {
        let found = words("RT @a_b: $BRK-B ISN’T 1,200.5 &amp; ＵＰ🚀 https://t.example/x and more", 8);
        assert_eq!(found, ["rt", "<user>", "$brk.b", "isn't", "<number>", "up", "🚀", "<url>"]);
    }

    #[test]
    fn a_vocabulary_keeps_the_most_frequent_words() {
        let uses = HashMap::from([("once", 1), ("b", 2), ("a", 2), ("often", 9)].map(|(word, n)| (word.to_owned(), n)));
        assert_eq!(Vocabulary::new(uses.clone(), 9).words(), ["<unk>", "often", "a", "b"]);
        let short = Vocabulary::new(uses, 3);
        assert_eq!((short.number("a"), short.number("b")), (Some(2), None));
    }
}
