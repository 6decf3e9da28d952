//! One stock under its many spellings.

use crate::hash_map::HashMap;
use unicode_normalization::UnicodeNormalization;

use super::exchange::Exchange;

/// The stocks that have prices.
#[derive(Clone, Debug)]
pub(crate) struct Tickers {
    names: Vec<String>,
    stocks: HashMap<String, usize>,
    /// By [`bare`] ticker, each with its exchange's code.
    bare: HashMap<String, Vec<(usize, Option<&'static str>)>>,
}

impl Tickers {
    pub fn new(names: Vec<String>) -> Self {
        let mut all = Self { stocks: HashMap::default(), bare: HashMap::default(), names: Vec::new() };
        for (stock, name) in names.iter().enumerate() {
            let (exchange, bare) = bare(name);
            all.stocks.insert(key(name), stock);
            all.bare.entry(bare).or_default().push((stock, exchange));
        }
        Self { names, ..all }
    }

    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// The stock of that ticker, or else the only one that differs from it just by leading zeros, or by naming an
    /// exchange: `AAA` finds `AAA.US`, and `901` finds `000901`. `AAA.L` finds neither `AAA.US` nor `AAA`, which is
    /// taken for New York's.
    pub fn find(&self, ticker: &str) -> Option<usize> {
        self.find_exactly(ticker).or_else(|| {
            let (exchange, bare) = bare(&name(ticker));
            let is_code = bare.starts_with(|c: char| c.is_ascii_digit());
            let fits = |own: Option<&str>| {
                exchange.is_none()
                    || own.map_or(is_code || exchange == Some(Exchange::new_york().code()), |_| own == exchange)
            };
            let mut found = self.bare.get(&bare)?.iter().filter(|(_, own)| fits(*own));
            found.next().filter(|_| found.next().is_none()).map(|&(stock, _)| stock)
        })
    }

    pub fn find_exactly(&self, ticker: &str) -> Option<usize> {
        // Most spellings are already a key, which saves an allocation for each post.
        self.stocks.get(ticker).or_else(|| self.stocks.get(&key(ticker))).copied()
    }

    /// If most tickers have a suffix that is no known exchange's, one such suffix.
    pub fn unknown_suffix(&self) -> Option<&str> {
        let unknown: Vec<_> = (self.names.iter())
            .filter(|name| Exchange::of_ticker(name).0.is_none())
            .filter_map(|name| Some(name.rsplit_once('.')?.1))
            .filter(|suffix| suffix.len() > 1 && suffix.chars().all(char::is_alphabetic))
            .collect();
        (2 * unknown.len() > self.names.len()).then(|| unknown[0])
    }
}

/// The spelling shown to the user. It keeps their separator, so that output joins with their own tables. It has no
/// control character, so it cannot steer a terminal wherever it is printed.
pub(crate) fn name(ticker: &str) -> String {
    let ticker = ticker.trim_matches(|c: char| c.is_whitespace() || c.is_control());
    let letters = ticker.trim_start_matches('$').trim_end_matches('.').nfkc().flat_map(char::to_uppercase);
    letters.map(|c| if c.is_control() { char::REPLACEMENT_CHARACTER } else { c }).collect()
}

/// What all spellings of a ticker share.
pub(crate) fn key(ticker: &str) -> String {
    name(ticker).replace(['.', '/', '_', ' '], "-")
}

/// The code of the exchange that a name has, and its key without that and without leading zeros.
fn bare(name: &str) -> (Option<&'static str>, String) {
    let (exchange, rest) = Exchange::of_ticker(name);
    let is_number = rest.bytes().all(|byte| byte.is_ascii_digit());
    (exchange.map(Exchange::code), key(if is_number { rest.trim_start_matches('0') } else { rest }))
}
