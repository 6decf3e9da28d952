use std::path::PathBuf;

use clap::{Args, Subcommand};

use super::Outcome;
use super::output::{Output, note};
use crate::commands::FileOptions;
use crate::market::Rules;
use crate::market::wikidata::{self, ENDPOINT, EXCHANGES, LEFT_OUT, Settings};

const EXAMPLE: &str = "Example: mansf graph wikidata my-market --contact me@example.org";

/// Build relations.csv, the graph between a market's stocks
#[derive(Args)]
#[command(after_help = EXAMPLE)]
pub struct GraphCommand {
    #[command(subcommand)]
    source: Source,
}

#[derive(Subcommand)]
enum Source {
    Wikidata(Wikidata),
}

/// Link companies by Wikidata's claims: directly, or through an entity that both share
#[derive(Args)]
#[command(after_help = EXAMPLE)]
struct Wikidata {
    /// A data folder or StockNet checkout, whose prices name the stocks
    data: PathBuf,
    /// The edge file to write [default: DATA/relations.csv]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Replace the edge file if it exists
    #[arg(long)]
    overwrite: bool,
    /// A claims table to read [default: claims.csv beside the edge file, fetched if it is not there]
    #[arg(long, value_name = "FILE")]
    claims: Option<PathBuf>,
    /// Property paths such as P127 or P127_P3320, one on each line [default: those of Feng et al. 2019]
    #[arg(long, value_name = "FILE")]
    paths: Option<PathBuf>,
    /// Do not link companies through these Wikidata items, such as a stock index; give no value to allow all
    #[arg(long, value_name = "QID", value_delimiter = ',', num_args = 0..=1, default_values = LEFT_OUT)]
    leave_out: Vec<String>,
    /// Do not link companies through an item that more than this many of them share
    #[arg(long, value_name = "N")]
    max_companies: Option<usize>,
    /// The exchanges on which tickers are looked up; the default is NYSE and Nasdaq
    #[arg(long, value_name = "QID", value_delimiter = ',', default_values = EXCHANGES)]
    exchange: Vec<String>,
    /// The SPARQL service to ask
    #[arg(long, value_name = "URL", default_value = ENDPOINT)]
    endpoint: String,
    /// Your e-mail or web address, which Wikidata requires of each client; it is sent in the User-Agent
    #[arg(long, env = "MANSF_CONTACT", value_name = "ADDRESS")]
    contact: Option<String>,
    #[command(flatten)]
    files: FileOptions,
}

impl GraphCommand {
    pub fn run(self, output: Output) -> Outcome {
        let Source::Wikidata(options) = self.source;
        let Wikidata { data, out, overwrite, claims, paths, leave_out, max_companies, endpoint, contact, .. } = options;
        let (exchanges, mut rules) = (options.exchange, Rules::default());
        options.files.apply(&mut rules);
        let settings =
            Settings { out, overwrite, claims, paths, leave_out, max_companies, exchanges, endpoint, contact, rules };
        let report = wikidata::build(&data, &settings, note)?;
        output.result(&report, &report)
    }
}
