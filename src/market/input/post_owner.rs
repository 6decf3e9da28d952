//! Whether the name of a table of posts, or of its folder, is the stock that they are about.

use super::columns::{POSTS, TICKERS};
use super::post_fields;
use crate::market::Tables;
use crate::market::tickers::Tickers;
use crate::table::Source;
use crate::{Error, Result};

/// How many posts are looked at, where a name is in doubt.
const SAMPLE: usize = 1000;
/// A file name that is not an ordinary word is taken for a ticker, unless at least this many posts have cashtags and
/// most of them lack that one.
const FEWEST_AGAINST: usize = 10;
/// What people call a file of posts about many stocks. Some are tickers too.
const PLAIN_WORDS: [&str; 14] =
    ["all", "data", "full", "main", "new", "news", "old", "out", "post", "posts", "raw", "test", "train", "tweets"];

/// For each table of posts, the label that names its stock. A label in capitals does if it is a ticker. Any other, as in
/// `all.jsonl`, could be just a word, unless other tables are named alike or the posts' own cashtags agree.
pub fn owners<'a>(tables: &'a Tables, tickers: &Tickers) -> Result<Vec<Option<&'a str>>> {
    // A number such as a year is not given leading zeros to make it a ticker.
    let is_ticker = |label: &&String| {
        tables.stocknet_layout
            || if label.contains(char::is_alphabetic) { tickers.find(label) } else { tickers.find_exactly(label) }
                .is_some()
    };
    let labels: Vec<_> =
        tables.posts.iter().map(|source| source.labels().iter().find(is_ticker).map(String::as_str)).collect();
    let is_doubtful = |label: &str| !tables.stocknet_layout && label.contains(char::is_lowercase);
    let mut doubtful = labels.iter().flatten().filter(|label| is_doubtful(label));
    let is_habit = doubtful.next().is_some_and(|first| doubtful.any(|other| other != first));
    let owner = |(source, label): (&Source, Option<&'a str>)| match label {
        Some(label) if is_doubtful(label) && (!is_habit || is_plain_word(label)) => {
            Ok(is_about(source, label, tickers, is_habit)?.then_some(label))
        }
        label => Ok(label),
    };
    tables.posts.iter().zip(labels).map(owner).collect()
}

fn is_plain_word(label: &str) -> bool {
    PLAIN_WORDS.iter().any(|word| word.eq_ignore_ascii_case(label))
}

/// Whether at least half of the first posts that have a cashtag, and no ticker, have this one.
fn is_about(source: &Source, label: &str, tickers: &Tickers, is_habit: bool) -> Result<bool> {
    let (mut table, stock) = (source.open(POSTS)?, tickers.find(label));
    let (mut unnamed, mut tagged, mut agreeing) = (0, 0, 0);
    for _ in 0..SAMPLE {
        let Some(row) = table.next_row()? else { break };
        if post_fields::tickers(&row.raw(TICKERS)).next().is_none() {
            let tags = post_fields::cashtags(&row, &post_fields::text(&row)?);
            unnamed += 1;
            tagged += usize::from(!tags.is_empty());
            agreeing += usize::from(tags.iter().any(|tag| tickers.find(tag) == stock));
        }
    }
    if unnamed > 0 && tagged == 0 && !is_habit && is_plain_word(label) {
        let ticker = label.to_uppercase();
        let cause = format!(
            "these posts name no stock, and {label:?} may or may not mean {ticker}: write it in capitals if it does, or \
             else give the posts a ticker column"
        );
        return Err(Error::file(source.name(), cause));
    }
    Ok((unnamed > 0 && 2 * agreeing >= tagged) || (tagged < FEWEST_AGAINST && !is_plain_word(label)))
}
