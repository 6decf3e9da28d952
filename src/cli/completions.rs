use clap::{Args, CommandFactory};
use clap_complete::Shell;

use super::output::Output;
use super::{Arguments, Outcome};

/// Print a script that completes commands and options in a shell
#[derive(Args)]
#[command(after_help = "Example: source <(mansf completions bash)")]
pub struct Completions {
    /// The shell
    shell: Shell,
}

impl Completions {
    pub fn run(self, output: Output) -> Outcome {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Arguments::command(), "mansf", &mut script);
        let script = String::from_utf8(script)?;
        output.result(&script, &script)
    }
}
