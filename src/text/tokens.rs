//! A post cut into words, cashtags and emoji.

use std::borrow::Cow;

use unicode_normalization::{IsNormalized, UnicodeNormalization, is_nfkc_quick};

/// A piece of a post, in its own letter case.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Token<'a> {
    Word(&'a str),
    /// Without its `$`.
    Cashtag(&'a str),
    Emoji(&'a str),
    /// Any link: shortened ones are noise.
    Link,
    /// Any `@name`.
    Handle,
}

/// With HTML entities decoded, and in one Unicode form.
pub(super) fn normalised(text: &str) -> Cow<'_, str> {
    let text = html_escape::decode_html_entities(text);
    if text.is_ascii() || is_nfkc_quick(text.chars()) == IsNormalized::Yes { text } else { text.nfkc().collect() }
}

pub(super) fn tokens(mut rest: &str) -> impl Iterator<Item = Token<'_>> {
    std::iter::from_fn(move || {
        loop {
            let first = rest.chars().next()?;
            let after = &rest[first.len_utf8()..];
            let (token, tail) = match first {
                'h' | 'H' | 'w' | 'W' if is_link(rest) => {
                    (Some(Token::Link), rest.trim_start_matches(|c: char| !c.is_whitespace()))
                }
                '@' if after.starts_with(is_name) => (Some(Token::Handle), after.trim_start_matches(is_name)),
                '$' if after.starts_with(|c: char| c.is_ascii_alphabetic()) => {
                    let (ticker, tail) = run(after, &['.', '-']);
                    (Some(Token::Cashtag(ticker)), tail)
                }
                _ if is_emoji(first) => (Some(Token::Emoji(&rest[..first.len_utf8()])), after),
                _ if is_unspaced(first) => (Some(Token::Word(&rest[..first.len_utf8()])), after),
                _ if first.is_alphanumeric() => {
                    let (word, tail) = run(rest, if first.is_ascii_digit() { &['.', ','] } else { &['\'', '’'] });
                    (Some(Token::Word(word)), tail)
                }
                _ => (None, after),
            };
            rest = tail;
            if token.is_some() {
                return token;
            }
        }
    })
}

/// Splits after the leading letters and digits, and any joiners that stand between two of them.
fn run<'a>(text: &'a str, joiners: &[char]) -> (&'a str, &'a str) {
    let is_letter = |c: char| c.is_alphanumeric() && !is_unspaced(c);
    let mut tail = &text[text.bytes().take_while(u8::is_ascii_alphanumeric).count()..];
    if tail.as_bytes().first().is_some_and(|byte| !byte.is_ascii()) {
        tail = tail.trim_start_matches(is_letter);
    }
    while let Some(more) = tail.strip_prefix(joiners).filter(|more| more.starts_with(is_letter)) {
        tail = more.trim_start_matches(is_letter);
    }
    text.split_at(text.len() - tail.len())
}

fn is_link(text: &str) -> bool {
    let starts = |start: &&str| text.get(..start.len()).is_some_and(|found| found.eq_ignore_ascii_case(start));
    ["http://", "https://", "www."].iter().any(starts)
}

fn is_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

/// Arrows, shapes, symbols and pictographs, without the skin tones that only modify them.
fn is_emoji(c: char) -> bool {
    matches!(c, '\u{2190}'..='\u{21ff}' | '\u{2300}'..='\u{23ff}' | '\u{25a0}'..='\u{27bf}' | '\u{2b00}'..='\u{2bff}')
        || matches!(c, '\u{1f000}'..='\u{1f3fa}' | '\u{1f400}'..='\u{1faff}')
}

/// Kana and Chinese characters stand alone, as their sentences have no spaces to cut at.
fn is_unspaced(c: char) -> bool {
    matches!(c, '\u{3040}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}')
}

#[cfg(test)]
mod tests {
    use super::Token::*;
    use super::*;

    #[test]
    fn cuts_a_post() {
        let found: Vec<_> = tokens("@a_b: $BRK.B isn't $1,200.5... #Buy🚀👍🏽 https://t.example/x?y 上涨.").collect();
        let words = [Handle, Cashtag("BRK.B"), Word("isn't"), Word("1,200.5"), Word("Buy"), Emoji("🚀"), Emoji("👍")];
        assert_eq!(found, [&words[..], &[Link, Word("上"), Word("涨")]].concat());
    }
}
