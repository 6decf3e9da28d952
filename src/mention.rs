//! How a message names a setting, so that each front end can spell it in its own way.
//!
//! Errors and warnings put a setting between backticks, by its name in `config.toml`: `` `batch_days` ``, or with a value
//! `` `entry=open` ``. The command line turns these into `--batch-days` and `--entry open`.

/// A setting that a message names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mention<'a> {
    /// In lower case, with `_` between words.
    pub name: &'a str,
    /// The value that the message suggests, if any.
    pub value: Option<&'a str>,
}

impl<'a> Mention<'a> {
    /// The first in a message.
    pub fn first(message: &'a str) -> Option<Self> {
        Self::split(message).map(|(_, mention, _)| mention)
    }

    /// The message with each mention as `spell` writes it. One for which it gives `None` stays as it is.
    pub fn reword(mut message: &'a str, spell: impl Fn(Self) -> Option<String>) -> String {
        let mut reworded = String::new();
        while let Some((before, mention, after)) = Self::split(message) {
            reworded +=
                &spell(mention).map_or(message[..message.len() - after.len()].into(), |own| before.to_owned() + &own);
            message = after;
        }
        reworded + message
    }

    /// The message with bare names, for settings that were read from a file.
    pub(crate) fn unmarked(message: &'a str) -> String {
        Self::reword(message, |Self { name, value }| value.is_none().then(|| name.into()))
    }

    fn split(message: &'a str) -> Option<(&'a str, Self, &'a str)> {
        message.match_indices('`').find_map(|(start, _)| {
            let (inside, after) = message[start + 1..].split_once('`')?;
            let (name, value) = inside.split_once('=').map_or((inside, None), |(name, value)| (name, Some(value)));
            let is_name = !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_');
            is_name.then_some((&message[..start], Self { name, value }, after))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::Mention;

    #[test]
    fn only_settings_are_reworded() {
        let message = "\"a`b c\" has no `zone`: run `apt install x`, or pass `entry=open` and `other`";
        let spell = |Mention { name, value }| (name != "other").then(|| format!("<{name} {}>", value.unwrap_or("?")));
        let expected = "\"a`b c\" has no <zone ?>: run `apt install x`, or pass <entry open> and `other`";
        assert_eq!(Mention::reword(message, spell), expected);
        assert_eq!(Mention::first(message), Some(Mention { name: "zone", value: None }));
    }
}
