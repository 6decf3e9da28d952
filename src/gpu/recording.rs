//! A step's launches and index tables, ordered into as few dispatches as their dependencies allow.

use std::cmp::Reverse;

use super::kernel::LAUNCH_SLOTS;
use super::{Kernel, KernelLaunch, Memory};

/// lavapipe ends an invocation's loops, silently, after 65,535 iterations in all. The margin covers the loops that
/// launches do not count.
const MAX_LOOPS: usize = 56_000;

/// Work that can be replayed any number of times.
#[derive(Debug, Default)]
pub(crate) struct Recording {
    pub(super) tables: Vec<u32>,
    /// Each holds launches that do not depend on each other and bind alike.
    pub(super) dispatches: Vec<Vec<KernelLaunch>>,
}

impl Recording {
    /// Orders `launches`, given in an order in which they could run one by one. Tells `memory` if they cannot run.
    pub fn new(mut launches: Vec<KernelLaunch>, tables: Vec<u32>, memory: &mut Memory) -> Self {
        launches.retain(|launch| launch.workgroups > 0);
        launches.iter_mut().for_each(KernelLaunch::share_bindings);
        if let Some(launch) = launches.iter().find(|launch| launch.loops > MAX_LOOPS) {
            memory.reject(format!("{} would loop {} times, and the limit is {MAX_LOOPS}", launch.label, launch.loops));
        }
        if tables.len() > 4 * memory.max_rows(1) {
            memory.reject(format!("the index tables need {} bytes, more than the adapter binds", 4 * tables.len()));
        }
        let order = schedule(&launches);
        let mut launches: Vec<_> = launches.into_iter().map(Some).collect();
        let take = |dispatch: Vec<usize>| dispatch.into_iter().filter_map(|launch| launches[launch].take()).collect();
        Self { tables, dispatches: order.into_iter().map(take).collect() }
    }

    pub fn kernels(&self) -> impl Iterator<Item = &Kernel> {
        self.dispatches.iter().map(|launches| &launches[0].kernel)
    }

    pub fn table_bytes(&self) -> u64 {
        4 * self.tables.len() as u64
    }
}

/// List scheduling: the ready launch with the longest chain behind it goes next, with every ready launch that binds
/// like it. Weight gradients have nothing behind them, so they gather at the end.
fn schedule(launches: &[KernelLaunch]) -> Vec<Vec<usize>> {
    let mut dependents = vec![Vec::new(); launches.len()];
    let mut dependency_count = vec![0; launches.len()];
    let mut chain = vec![0; launches.len()];
    for early in (0..launches.len()).rev() {
        for late in (early + 1..launches.len()).filter(|&late| launches[early].conflicts_with(&launches[late])) {
            dependents[early].push(late);
            dependency_count[late] += 1;
            chain[early] = chain[early].max(chain[late] + 1);
        }
    }
    let mut ready: Vec<usize> = (0..launches.len()).filter(|&launch| dependency_count[launch] == 0).collect();
    let mut dispatches = Vec::new();
    while let Some(&lead) = ready.iter().max_by_key(|&&launch| (chain[launch], Reverse(launch))) {
        let mut dispatch: Vec<_> =
            ready.iter().copied().filter(|&launch| launches[launch].binds_like(&launches[lead])).collect();
        dispatch.truncate(LAUNCH_SLOTS - 1);
        ready.retain(|launch| !dispatch.contains(launch));
        for &late in dispatch.iter().flat_map(|&launch| &dependents[launch]) {
            dependency_count[late] -= 1;
            if dependency_count[late] == 0 {
                ready.push(late);
            }
        }
        dispatches.push(dispatch);
    }
    dispatches
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::gpu::{Pool, Tensor};

    fn launch(shader: &'static str, source: Tensor, output: Tensor) -> KernelLaunch {
        KernelLaunch::new(Kernel::new(shader, 8), shader, 8).read("source", source).write("output", output)
    }

    #[test]
    fn independent_launches_share_a_dispatch_and_dependent_ones_keep_their_order() {
        let mut memory = Memory::new(1 << 20);
        let [a, b, c, d, e] = [(); 5].map(|()| memory.allocate(Pool::Scratch, 4, 4));
        let launches =
            [launch("leaf", a, e.rows(0..2)), launch("stem", a, b), launch("stem", b, c), launch("leaf", c, d)];
        assert_eq!(schedule(&launches), [vec![1], vec![2], vec![0, 3]]);

        let overwrites_what_the_first_reads = [launch("one", a, b), launch("one", c, a), launch("one", c, d)];
        assert_eq!(schedule(&overwrites_what_the_first_reads), [vec![0, 2], vec![1]]);
    }

    #[test]
    fn a_launch_past_the_loop_limit_is_rejected() {
        let mut memory = Memory::new(1 << 20);
        let tensor = memory.allocate(Pool::Scratch, 4, 4);
        Recording::new(vec![launch("long", tensor, tensor).costs(0, 70_000)], Vec::new(), &mut memory);
        assert!(memory.take_overflow().is_some_and(|message| message.contains("70000")));
    }
}
