//! The binary, as a user drives it.
//!
//! On a software adapter, most of a test's time goes to compiling kernels. So tests share their widths, and those that
//! are not about a model take one with few layers.

mod compare;
#[path = "../encoder/copy.rs"]
mod copy;
mod driver;
mod files;
mod limits;
mod ranking;
mod report;
mod resume;
mod runs;
mod scores;
mod speed;
mod stocknet;
mod terminal;

use std::path::Path;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use self::copy::copy;

/// A scratch folder to run commands in.
struct Shell(TempDir);

impl Shell {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// With a small generated market in `data`.
    fn with_market() -> Self {
        let shell = Self::new();
        shell.run("generate data --stocks 8 --days 60");
        shell
    }

    /// With a small sentence model in `model`.
    fn with_encoder(self) -> Self {
        let tiny = Path::new(env!("CARGO_MANIFEST_DIR")).join("assets/known-answers/encoders/tiny");
        copy(&tiny, &self.path().join("model"));
        self
    }

    fn path(&self) -> &Path {
        self.0.path()
    }

    fn read(&self, file: &str) -> Vec<u8> {
        std::fs::read(self.path().join(file)).unwrap_or_else(|error| panic!("{file}: {error}"))
    }

    fn text(&self, file: &str) -> String {
        String::from_utf8(self.read(file)).unwrap()
    }

    fn write(&self, file: &str, contents: impl AsRef<[u8]>) {
        std::fs::write(self.path().join(file), contents).unwrap();
    }

    fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_mansf"));
        command.args(arguments.split_whitespace()).current_dir(self.path());
        command
    }

    /// The command, unable to write more than a few hundred bytes to a file.
    fn with_full_disk(&self, arguments: &str) -> Command {
        let mut command = Command::new("sh");
        let script = format!("trap '' XFSZ; ulimit -f 1; exec \"$0\" {arguments}");
        command.args(["-c", &script, env!("CARGO_BIN_EXE_mansf")]).current_dir(self.path());
        // The driver's own cache of shaders must not be cut short.
        command.env("MESA_SHADER_CACHE_DISABLE", "true");
        command
    }

    /// The standard output of a command that must succeed.
    fn run(&self, arguments: &str) -> String {
        let output = self.command(arguments).output().unwrap();
        assert!(output.status.success(), "{arguments}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    fn json(&self, arguments: &str) -> Value {
        serde_json::from_str(&self.run(&format!("{arguments} --json"))).unwrap()
    }

    fn refuses(&self, arguments: &str, causes: &[&str]) {
        assert_refusal(self.command(arguments), causes);
    }
}

/// The command must fail without a panic or any result, and name each cause.
fn assert_refusal(mut command: Command, causes: &[&str]) {
    let output = command.output().unwrap();
    let message = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.code() == Some(1) && output.stdout.is_empty(), "{command:?}: {message}");
    assert!(!message.contains("panicked"), "{command:?}: {message}");
    assert!(causes.iter().all(|cause| message.contains(cause)), "{command:?} does not name {causes:?}: {message}");
}
