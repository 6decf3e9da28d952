//! Which heading holds which column.

use std::collections::BTreeMap;

use super::Heading;
use super::request::Request;

/// How many headings a message lists.
const LISTED: usize = 30;

/// Where the cells of one record lie in a row. A table with many groups side by side has a record for each.
pub struct Places {
    pub group: Option<String>,
    /// By slot.
    pub cells: Vec<Option<usize>>,
}

/// A heading, and the group that it is limited to.
pub type Title = (String, Option<String>);

impl Request {
    /// The required columns that none of the titles names.
    pub fn missing(&self, titles: &[Title]) -> Vec<&'static str> {
        let mut absent: Vec<_> = self.slots[..self.wanted.required].iter().collect();
        for (place, (name, _)) in titles.iter().enumerate() {
            let heading = Heading::new(name);
            absent.retain(|slot| slot.rank(name.as_bytes(), &heading, place).is_none());
        }
        absent.into_iter().map(|slot| slot.column.label).collect()
    }

    pub fn places(&self, titles: &[Title]) -> Result<Vec<Places>, String> {
        let missing = self.missing(titles);
        if !missing.is_empty() {
            return Err(no_column(&missing, &headings(titles)));
        }
        // For each group, and for none, the two best headings of each slot.
        let mut ranked = BTreeMap::<&Option<String>, Vec<Vec<_>>>::new();
        for (place, (name, group)) in titles.iter().enumerate() {
            let heading = Heading::new(name);
            let best = ranked.entry(group).or_insert_with(|| vec![Vec::new(); self.slots.len()]);
            for (best, slot) in best.iter_mut().zip(&self.slots) {
                best.extend(slot.rank(name.as_bytes(), &heading, place).map(|rank| (rank, place)));
                best.sort_unstable();
                best.truncate(2);
            }
        }
        let mut groups: Vec<_> = ranked.keys().copied().filter(|group| group.is_some()).collect();
        if groups.is_empty() || self.wanted.group.is_none() {
            groups = vec![&None];
        }
        let place = |slot: usize, group: &Option<String>| {
            let owners = [&None].into_iter().chain(group.is_some().then_some(group));
            let mut found: Vec<_> = owners.filter_map(|owner| ranked.get(owner)).flat_map(|best| &best[slot]).collect();
            found.sort_unstable();
            match found[..] {
                [(best, _), (next, _), ..] if best == next => {
                    Err(format!("the header has two {} columns", self.slots[slot].column.label))
                }
                _ => Ok(found.first().map(|&&(_, place)| place)),
            }
        };
        let record = |group: &Option<String>| {
            let cells = (0..self.slots.len()).map(|slot| place(slot, group)).collect::<Result<_, _>>()?;
            Ok(Places { group: group.clone(), cells })
        };
        groups.into_iter().map(record).collect()
    }

    /// The slot whose cell a group's name stands in for.
    pub fn group_slot(&self) -> Option<usize> {
        self.wanted.slot(self.wanted.group?)
    }

    /// A name as a title. In JSON and Parquet, pandas writes two levels of headings as `('Close', 'AAPL')`.
    pub fn titles<'a>(&self, names: impl Iterator<Item = &'a str>) -> Vec<Title> {
        let pairs: Vec<(&str, &str)> = names
            .map(|name| {
                let pair = || name.strip_circumfix("('", "')")?.split_once("', '");
                pair().unwrap_or((name, ""))
            })
            .collect();
        self.two_levels(&pairs)
    }

    /// Either level may hold the groups. It is not told cell by cell, because a group may be called like a column.
    pub fn two_levels(&self, pairs: &[(&str, &str)]) -> Vec<Title> {
        let level = |upper: bool| -> Vec<Title> {
            let title = |&(top, bottom): &(&str, &str)| match (top, bottom) {
                (name, "") | ("", name) => (name.to_owned(), None),
                _ if upper => (top.to_owned(), Some(bottom.to_owned())),
                _ => (bottom.to_owned(), Some(top.to_owned())),
            };
            pairs.iter().map(title).collect()
        };
        std::cmp::min_by_key(level(true), level(false), |titles| self.missing(titles).len())
    }
}

/// Each heading once, in order.
pub fn headings(titles: &[Title]) -> Vec<String> {
    let mut seen = std::collections::HashSet::new();
    titles.iter().map(|(name, _)| name).filter(|name| !name.is_empty() && seen.insert(*name)).cloned().collect()
}

/// The first of some headings, in quotes.
pub fn listed(headings: &[String]) -> String {
    let shown = |heading: &String| format!("{:?}", String::from_iter(heading.chars().take(40)));
    let named: Vec<_> = headings.iter().take(LISTED).map(shown).collect();
    if named.is_empty() { "none".into() } else { named.join(", ") + if headings.len() > LISTED { ", ..." } else { "" } }
}

pub fn no_column(missing: &[&str], found: &[String]) -> String {
    let advice = if found.iter().any(|heading| heading.contains(char::REPLACEMENT_CHARACTER)) {
        "These are not UTF-8: name the file's encoding with `encoding`, such as gbk".to_owned()
    } else {
        format!("Name the right one with `columns={}=HEADING`", missing[0].replace(' ', "_"))
    };
    format!("there is no column for {}; the columns found are {}. {advice}", missing.join(", "), listed(found))
}
