use std::path::PathBuf;

use clap::Args;
use serde_json::json;

use super::Outcome;
use super::output::{Output, Terminal};
use crate::Run;
use crate::commands::ReadingOptions;
use crate::commands::reporter;
use crate::commands::{AdapterOptions, DayOptions};
use crate::market::OutputFile;

/// Write every stock-day's fused vector and attention, as CSV or Parquet
#[derive(Args)]
#[command(after_help = "Example: mansf embeddings runs/first --out vectors.parquet --neighbours edges.parquet")]
pub struct Embeddings {
    /// A run folder
    run: PathBuf,
    /// The file for the predictions, their vectors and their attention to the input days
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    /// A file for each prediction's attention to each neighbour
    #[arg(long, value_name = "FILE")]
    neighbours: Option<PathBuf>,
    /// A file for each prediction's attention to each post
    #[arg(long, value_name = "FILE")]
    posts: Option<PathBuf>,
    /// Replace those files if they exist
    #[arg(long)]
    overwrite: bool,
    /// The market [default: the folder that the run was trained on]
    #[arg(long)]
    data: Option<PathBuf>,
    #[command(flatten)]
    days: DayOptions,
    #[command(flatten)]
    reading: ReadingOptions,
    #[command(flatten)]
    adapter: AdapterOptions,
}

impl Embeddings {
    pub fn run(self, output: Output) -> Outcome {
        let (mut run, targets) = (Run::open(&self.run)?, self.days.resolve()?);
        self.adapter.preload(&Terminal);
        self.reading.apply(&mut run.config.rules);
        let market = run.read_market(self.data.as_deref())?;
        let paths = [Some(&self.out), self.neighbours.as_ref(), self.posts.as_ref()];
        if (1..paths.len()).any(|place| paths[place].is_some() && paths[..place].contains(&paths[place])) {
            return Err("--out, --neighbours and --posts each need a file of their own".into());
        }
        let file = |path: &PathBuf| OutputFile::new(path, self.overwrite, &run.inputs(&market));
        let (out, neighbours, posts) =
            (file(&self.out)?, paths[1].map(file).transpose()?, paths[2].map(file).transpose()?);
        let gpu = self.adapter.open(&Terminal)?;
        let embeddings =
            run.explainer(&gpu, &market, reporter(&run.config.training, &Terminal))?.embeddings(targets)?;
        neighbours.map_or(Ok(()), |file| embeddings.neighbour_table().save_to(&file))?;
        posts.map_or(Ok(()), |file| embeddings.post_table().save_to(&file))?;
        let (rows, path) = (embeddings.predictions.len(), self.out.display().to_string());
        embeddings.table().save_to(&out)?;
        output.result(&json!({ "out": path, "rows": rows }), format_args!("{rows} rows in {path}"))
    }
}
