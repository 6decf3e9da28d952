//! A driver that fails, or computes wrong answers: the real one, behind `faulty_driver.c`. And a machine of a
//! cluster, behind `fake_system.c`.

use std::process::Command;

use serde_json::Value;

use crate::resume::TRAIN;
use crate::{Shell, assert_refusal};

const BENCH: &str = "bench --model price --hidden 4 --stocks 2 --days 8 --degree 1 --epochs 1";
const LOST: &str = "did not run";

impl Shell {
    fn build_library(&self, source: &str, library: &str) {
        let source = format!("{}/tests/cli/{source}", env!("CARGO_MANIFEST_DIR"));
        let mut build = Command::new("cc");
        build.args(["-Wall", "-Werror", "-shared", "-fPIC", &source, "-ldl", "-o"]).arg(self.path().join(library));
        assert!(build.status().unwrap().success());
    }

    fn on_cluster(&self, arguments: &str) -> Command {
        self.build_library("fake_system.c", "fake_system.so");
        let mut command = self.command(arguments);
        command.env("LD_PRELOAD", self.path().join("fake_system.so"));
        command
    }

    /// A command whose driver has the fault from when the file `after` exists.
    fn faulty(&self, arguments: &str, fault: &str, after: &str) -> Command {
        self.build_library("faulty_driver.c", "libvulkan.so.1");
        let loader = Command::new("cc").arg("-print-file-name=libvulkan.so.1").output().unwrap().stdout;
        let mut command = self.command(arguments);
        let libraries = format!("{}:{}", self.path().display(), std::env::var("LD_LIBRARY_PATH").unwrap_or_default());
        command.env("LD_LIBRARY_PATH", libraries).env("REAL_LOADER", String::from_utf8(loader).unwrap().trim());
        command.env("FAULT", fault).env("FAULT_AFTER", after);
        // A driver that drops work in silence stands in for Metal.
        if fault.starts_with("drop-") {
            command.env("MANSF_CHECK_RECEIPTS", "1");
        }
        command
    }
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "the faulty driver is for Linux")]
fn a_lost_device_or_exhausted_memory_is_named_and_keeps_the_checkpoint() {
    let shell = Shell::with_market();
    let train = format!("{TRAIN} --epochs 10000 --patience 10000 --out run --overwrite");
    for (fault, cause) in [("submit", "device was lost"), ("wait", "device was lost"), ("memory", "memory")] {
        assert_refusal(shell.faulty(&train, fault, "run/mansf-checkpoint/seeds"), &[cause]);
        assert_refusal(shell.faulty("train --resume --out run", fault, "run/mansf-checkpoint/seeds"), &[cause]);
        shell.refuses("train --resume --out run --max-memory 0.000001", &["this needs"]);
        shell.assert_resumes(TRAIN, 1);
        assert_refusal(shell.faulty("predict run", fault, "."), &[cause]);
    }
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "the faulty driver is for Linux")]
fn work_that_silently_does_not_run_is_an_error_and_nothing_of_it_is_cached() {
    let shell = Shell::with_market().with_encoder();
    let train = format!("{TRAIN} --encoder model --epochs 1 --out run --overwrite");
    let faults = ["drop-upload", "drop-work", "drop-passes", "drop-read-back"];
    for fault in faults {
        let mut command = shell.faulty(&train, fault, ".");
        command.env("MANSF_CACHE", "cache");
        assert_refusal(command, &[LOST]);
    }
    assert!(succeeds(shell.command(&train).env("MANSF_CACHE", "cache")).contains(": 0 cached"));

    // Now the vectors are cached, so the faults strike the model.
    for fault in faults {
        let mut command = shell.faulty("predict run", fault, ".");
        command.env("MANSF_CACHE", "cache");
        assert_refusal(command, &[LOST]);
    }
    assert_refusal(shell.faulty(&format!("{TRAIN} --out other"), "drop-work", "."), &[LOST]);
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "the faulty driver is for Linux")]
fn uploads_pass_through_a_small_staging_heap() {
    let shell = Shell::new();
    let bench = "bench --model text --hidden 4 --stocks 20 --days 8 --degree 1 --posts-per-day 10 --embedding 4096";
    let timing = shell.faulty(&format!("{bench} --epochs 1 --json"), "small-heap", ".").output().unwrap();
    assert!(timing.status.success(), "{}", String::from_utf8_lossy(&timing.stderr));
    let posts = serde_json::from_slice::<Value>(&timing.stdout).unwrap()["posts"].as_u64().unwrap();
    assert!(posts * 4096 * 4 > 2 * (17 << 20), "{posts} posts do not fill the heap twice");
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "the faulty driver is for Linux")]
fn cuda_visible_devices_decides_unless_an_adapter_is_named() {
    let shell = Shell::new();
    let on_nvidia = |arguments: &str, visible| {
        let mut command = shell.faulty(arguments, "nvidia", ".");
        command.env("CUDA_VISIBLE_DEVICES", visible).env_remove("MANSF_ADAPTER");
        command
    };
    assert_refusal(on_nvidia(BENCH, "-1"), &["CUDA_VISIBLE_DEVICES", "hides every adapter", "--adapter"]);
    succeeds(&mut on_nvidia(&format!("{BENCH} --adapter 0"), "-1"));
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "cgroups are Linux's")]
fn the_memory_limit_of_a_cgroups_ancestor_is_kept() {
    let shell = Shell::new();
    shell.write("cgroup", "0::/job/task\n");
    shell.write("mountinfo", format!("1 0 0:1 / {}/groups rw - cgroup2 cgroup2 rw\n", shell.path().display()));
    std::fs::create_dir_all(shell.path().join("groups/job/task")).unwrap();
    for (group, limit) in [("groups", "max"), ("groups/job", "5000"), ("groups/job/task", "max")] {
        for (file, text) in [("max", limit), ("current", "4900"), ("stat", "anon 1000")] {
            shell.write(&format!("{group}/memory.{file}"), format!("{text}\n"));
        }
    }
    // A discrete GPU has memory of its own.
    let adapters = shell.json("adapters");
    let shared = adapters.as_array().unwrap().iter().find(|adapter| adapter["kind"] != "discrete");
    let shared = &shared.expect("this test needs an adapter that uses the host's memory, such as lavapipe")["index"];
    assert_refusal(shell.on_cluster(&format!("{BENCH} --adapter {shared}")), &["which has 4000 to give"]);
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "the faked system is Linux")]
fn a_file_system_without_locks_takes_a_run_and_its_vectors() {
    let shell = Shell::with_market().with_encoder();
    let train = |out: &str| {
        let mut command = shell.on_cluster(&format!("{TRAIN} --encoder model --epochs 1 --out {out}"));
        succeeds(command.env("MANSF_CACHE", "cache"))
    };
    assert!(train("run").contains(": 0 cached") && train("again").contains(" 0 to encode"));
    assert_eq!(shell.read("run/predictions.csv"), shell.read("again/predictions.csv"));
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "the faked system is Linux")]
fn an_nvidia_driver_without_vulkan_is_explained() {
    let (shell, advice) = (Shell::new(), "NVIDIA_DRIVER_CAPABILITIES");
    shell.write("version", "NVRM version: NVIDIA UNIX x86_64 Kernel Module");
    let has_no_gpu = shell.json("adapters")[0]["kind"] == "software";
    for arguments in ["adapters", BENCH] {
        assert_eq!(succeeds(shell.on_cluster(arguments).env_remove("MANSF_ADAPTER")).contains(advice), has_no_gpu);
    }
    assert!(!succeeds(&mut shell.on_cluster(&format!("{BENCH} --adapter 0"))).contains(advice));
    let mut without_any = shell.on_cluster("adapters");
    without_any.env("VK_ICD_FILENAMES", "none").env("VK_DRIVER_FILES", "none");
    assert_refusal(without_any, &[advice]);
}

/// The standard error of a command that must succeed.
fn succeeds(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let said = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.success(), "{command:?}: {said}");
    said
}

#[test]
fn the_check_passes_on_this_adapter() {
    let check = Shell::new().json("adapters --check");
    assert!(check["passed"] == true && check["checks"].as_array().unwrap().len() == 25, "{check}");
    let same_bits = check["same_bits"].as_array().unwrap();
    assert!(same_bits.len() == 12 && same_bits.iter().all(|row| row["is_identical"] == true), "{check}");
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "the faulty driver is for Linux")]
fn a_driver_that_skips_a_workgroup_fails_the_check() {
    let output = Shell::new().faulty("adapters --check", "workgroup", ".").output().unwrap();
    let [table, said] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert!(!output.status.success() && said.contains("wrong answers"), "{said}");
    for case in ["man-sf: logits", "stocknet: gradients", "sentence encoder"] {
        assert!(table.lines().any(|line| line.starts_with("WRONG") && line.contains(case)), "{table}");
    }
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "the faulty driver is for Linux")]
fn f16_is_used_only_after_its_known_answer_and_has_a_cache_of_its_own() {
    let shell = Shell::with_market().with_encoder();
    let train = format!("{TRAIN} --encoder model --epochs 1 --out run --overwrite");
    let with_cache = |mut command: Command| {
        command.env("MANSF_CACHE", "cache").env_remove("MANSF_PORTABLE");
        command
    };
    let half = format!("{train} --half");
    assert_refusal(with_cache(shell.faulty(&half, "workgroup", ".")), &["wrong answers in f16", "--half"]);
    assert_refusal(with_cache(shell.command(&format!("{half} --portable"))), &["no f16", "--half"]);
    for (arguments, none_cached) in [(&train, true), (&half, true), (&half, false)] {
        assert_eq!(succeeds(&mut with_cache(shell.command(arguments))).contains(": 0 cached"), none_cached);
    }
}
