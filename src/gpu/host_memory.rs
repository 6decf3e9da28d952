//! How much of the host's memory this process may still take.

use sysinfo::{Process, ProcessRefreshKind, ProcessesToUpdate, System};

/// In bytes, where that is known: what the machine has available, within the limits of the process's cgroup and its
/// ancestors. Those are how Slurm's `--mem` and containers limit memory.
pub(super) fn available() -> Option<u64> {
    let mut system = System::new().ok()?;
    system.refresh_memory();
    let own_group = sysinfo::get_current_pid().ok().and_then(|pid| {
        system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, ProcessRefreshKind::nothing());
        system.process(pid).and_then(Process::cgroup_limits)
    });
    // A container's limit is at the root, even where the process's own group has no memory controller.
    let groups = own_group.into_iter().chain(system.cgroup_limits());
    // A group's `free_memory` would count the page cache as taken, though the kernel gives that back.
    let in_groups = groups.map(|group| group.total_memory.saturating_sub(group.rss));
    // Zero stands for a figure that could not be read.
    Some(system.available_memory()).filter(|&bytes| bytes > 0).into_iter().chain(in_groups).min()
}
