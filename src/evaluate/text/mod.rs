//! Evaluations and backtests as rows of text, for the terminal and the report alike.

mod backtest;
mod evaluation;

use super::LeftOut;

fn number(value: Option<f64>, digits: usize) -> String {
    // Adding zero turns a negative zero into a plain one.
    let scale = 10f64.powi(digits as i32);
    value.map_or("-".into(), |value| format!("{:.digits$}", (value * scale).round() / scale + 0.0))
}

fn percent(value: f64) -> String {
    format!("{}%", number(Some(100.0 * value), 1))
}

fn range(interval: Option<[f64; 2]>, digits: usize) -> String {
    interval
        .map_or("-".into(), |[low, high]| format!("{} to {}", number(Some(low), digits), number(Some(high), digits)))
}

/// Paragraphs with an empty line between them, without those that are empty.
fn paragraphs(all: impl IntoIterator<Item = String>) -> String {
    Vec::from_iter(all.into_iter().filter(|text| !text.is_empty())).join("\n\n")
}

impl LeftOut {
    /// How many of the predictions were not `used`, and why, if there are any.
    pub(super) fn note(&self, used: &str, predictions: usize, min_dollar_volume: Option<f64>) -> Option<String> {
        let thin = format!("with a mean dollar volume under {}", min_dollar_volume.unwrap_or(0.0));
        let causes = [
            (self.no_price, "for want of a price"),
            (self.locked, "locked at a price limit"),
            (self.low_volume, &thin),
        ];
        let total = self.total();
        let causes = causes.iter().filter(|cause| cause.0 > 0).map(|(count, cause)| format!("{count} {cause}"));
        let causes = Vec::from_iter(causes).join(", ");
        (total > 0).then(|| format!("Of {predictions} predictions, {total} could not be {used}: {causes}."))
    }
}
