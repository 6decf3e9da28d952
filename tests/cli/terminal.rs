//! Help, completions and pipes.

use std::process::Stdio;

use crate::Shell;

#[test]
fn each_command_has_an_example_and_is_completed() {
    let shell = Shell::new();
    let help = shell.run("--help");
    let listed = help.split_once("Commands:\n").unwrap().1.lines().take_while(|line| !line.is_empty());
    let commands: Vec<_> =
        listed.filter_map(|line| line.split_whitespace().next()).filter(|&name| name != "help").collect();
    let scripts = ["bash", "zsh", "fish", "powershell"].map(|name| shell.run(&format!("completions {name}")));
    assert!(commands.len() > 10, "{help}");
    for command in commands {
        let help = shell.run(&format!("{command} --help"));
        assert!(
            help.lines().any(|line| line.starts_with("Example") && line.contains(&format!("mansf {command}"))),
            "{help}"
        );
        assert!(scripts.iter().all(|script| script.contains(command)), "{command}");
    }
}

#[test]
fn piped_output_is_plain_and_a_closed_pipe_is_no_failure() {
    let shell = Shell::with_market();
    let train = "train data --hidden 10 --heads 3 --epochs 1 --out run --overwrite";
    for arguments in [train, "predict run", "evaluate run", "inspect data", "completions bash", "train --help"] {
        let output = shell.command(arguments).output().unwrap();
        assert!(output.status.success() && !output.stdout.is_empty(), "{arguments}");
        assert!(![output.stdout, output.stderr].concat().iter().any(|byte| b"\x1b\r".contains(byte)), "{arguments}");

        let closed = || Stdio::from(std::io::pipe().unwrap().1);
        assert!(shell.command(arguments).stdout(closed()).stderr(closed()).status().unwrap().success(), "{arguments}");
    }
}
