//! Sums of rows: `gather.wgsl`.

use std::collections::BTreeMap;

use super::{Ragged, Tape, Variable};
use crate::gpu::{NONE, Output, Tensor};

/// `scale` times the sum of the rows of `x` in each list.
pub(crate) fn sum_rows(tape: &mut Tape, label: &'static str, x: Variable, lists: &Ragged, scale: f32) -> Variable {
    let output = tape.variable(lists.len(), x.data.width);
    gather(tape, label, x.data, lists, scale, Output::store(output.data));
    let lists = lists.clone();
    tape.backward(move |tape| {
        let (grad_output, grad_input) = (tape.get_grad(output), tape.accumulate_grad(x));
        gather(tape, label, grad_output, &lists.transpose(x.data.rows), scale, grad_input);
    });
    output
}

/// Groups the lists by how many invocations share each, and pushes a launch for each group. The launches share one dispatch.
pub(super) fn gather(tape: &mut Tape, label: &str, source: Tensor, lists: &Ragged, scale: f32, output: Output) {
    let mut by_split_count = BTreeMap::<usize, Vec<u32>>::new();
    for (list, length) in (0..).zip(lists.lengths()) {
        by_split_count.entry(tape.config.sum_split_count(length)).or_default().push(list);
    }
    let (offsets, indices) = (tape.table(lists.offsets.iter().copied()), tape.table(lists.indices.iter().copied()));
    for (split_count, list_indices) in by_split_count {
        let lengths = || list_indices.iter().map(|&list| lists.get(list as usize).len());
        let max_length = lengths().max().unwrap_or(0);
        let launch = (tape.config.sum_launch("gather", label, [list_indices.len(), source.width], max_length))
            .read("terms", source)
            .store_or_accumulate("output", output)
            .set(
                "lists",
                if list_indices.len() == lists.len() { NONE } else { tape.table(list_indices.iter().copied()) },
            )
            .set("offsets", offsets)
            .set("indices", indices)
            .float("scale", scale)
            .costs(2 * lengths().sum::<usize>() * source.width, max_length / split_count + split_count);
        tape.push(launch.disjoint_within(offsets));
    }
}
