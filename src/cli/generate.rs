use std::path::PathBuf;

use clap::Args;

use super::Outcome;
use super::output::Output;
use crate::commands::GenerateOptions;
use crate::sources::synthetic::generate;

/// Write a made-up market with planted signals
#[derive(Args)]
#[command(after_help = "Example: mansf generate market --stocks 100 --days 500 --signals price,text")]
pub struct Generate {
    /// A new or empty folder
    folder: PathBuf,
    #[command(flatten)]
    options: GenerateOptions,
}

impl Generate {
    pub fn run(self, output: Output) -> Outcome {
        let planted = generate(&self.folder, &self.options.recipe())?;
        output.result(&planted, &planted)
    }
}
