use clap::{Args, ValueEnum};

use super::Outcome;
use super::output::{Output, Terminal};
use crate::commands::CompareOptions;

/// Train several models and settings on the same samples, and print one table
#[derive(Args)]
#[command(after_help = "Example: mansf compare market --models price,man-sf --seeds 5 --grid hidden=32,64")]
#[command(mut_arg("data", |data| data.required_unless_present("config")))]
pub struct Compare {
    /// How the table is written
    #[arg(long, default_value = "text")]
    format: Format,
    #[command(flatten)]
    options: CompareOptions,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Text,
    Markdown,
    Csv,
}

impl Compare {
    pub fn run(self, output: Output) -> Outcome {
        let (table, outcomes) = self.options.run(None, false, &Terminal)?;
        let failed = outcomes.iter().filter(|outcome| outcome.is_err()).count();
        let text = match self.format {
            Format::Text => table.to_string(),
            Format::Markdown => table.markdown(),
            Format::Csv => String::from_utf8(table.csv()?)?,
        };
        output.result(&table, text)?;
        if failed > 0 { Err(format!("{failed} of {} jobs failed", outcomes.len()).into()) } else { Ok(()) }
    }
}
