//! The binary, run in a folder that holds a small market and both caches.

use std::path::PathBuf;
use std::process::Command;

use mansf::market::synthetic::{Recipe, generate};
use tempfile::TempDir;

pub struct User {
    home: TempDir,
    /// The address of a mock hub. Without one the user is offline.
    pub hub: Option<String>,
    /// Set last. An empty value counts as unset.
    pub variables: Vec<(&'static str, &'static str)>,
}

impl User {
    pub fn new() -> Self {
        let user = Self { home: tempfile::tempdir().unwrap(), hub: None, variables: Vec::new() };
        generate(&user.path("market"), &Recipe { stocks: 4, days: 60, ..Recipe::default() }).unwrap();
        user
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.home.path().join(name)
    }

    /// Standard output and standard error; or, if it fails, standard error.
    pub fn run(&self, line: &str) -> Result<[String; 2], String> {
        let mut command = Command::new(env!("CARGO_BIN_EXE_mansf"));
        command.args(line.split(' ')).current_dir(self.home.path());
        let is_the_hubs =
            |name: &String| ["HF_", "HUGGING", "TRANSFORMERS_"].iter().any(|start| name.starts_with(start));
        std::env::vars().map(|(name, _)| name).filter(is_the_hubs).for_each(|name| _ = command.env_remove(name));
        command.env("MANSF_CACHE", self.path("cache")).env("HF_HOME", self.path("hf")).env("NO_PROXY", "127.0.0.1");
        match &self.hub {
            Some(address) => command.env("HF_ENDPOINT", address),
            None => command.env("HF_HUB_OFFLINE", "1"),
        };
        let output = command.envs(self.variables.clone()).output().unwrap();
        let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        if output.status.success() { Ok([out, err]) } else { Err(err) }
    }

    /// Writes the folder `run`, and gives standard error.
    pub fn train(&self, options: &str) -> Result<String, String> {
        self.run(&format!("train market --out run --overwrite --epochs 1 --hidden 4 --heads 1 {options}"))
            .map(|[_, err]| err)
    }
}
