//! One use of a kernel, as plain data.

use super::{Kernel, Tensor};

/// No row, or no table: `NONE` in the shaders.
pub(crate) const NONE: u32 = u32::MAX;

#[derive(Clone, Copy, Debug)]
pub(super) enum Word {
    Count(u32),
    Float(f32),
}

/// What a launch does with a tensor.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Use {
    Read,
    Write,
    StoreOrAccumulate,
}

/// A tensor, and the rest of its `View` in `common/launch.wgsl`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Binding {
    pub tensor: Tensor,
    pub usage: Use,
    pub data_offset: usize,
}

/// The activation through which a gradient passes as it is written.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum ActivationBackward {
    Identity,
    Tanh,
    Relu,
    /// A ReLU, then dropout at the model's rate.
    ReluDropout,
}

/// Where a shader's `result` goes, and how.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Output {
    pub tensor: Tensor,
    /// Whether it is added to what the tensor holds.
    pub accumulates: bool,
    /// If it is a gradient, the values that it belongs to, which lie earlier in the same rows.
    pub data: Option<Tensor>,
    pub activation_backward: ActivationBackward,
}

impl Output {
    pub fn store(tensor: Tensor) -> Self {
        Self { tensor, accumulates: false, data: None, activation_backward: ActivationBackward::Identity }
    }

    pub fn add_to(tensor: Tensor) -> Self {
        Self { accumulates: true, ..Self::store(tensor) }
    }
}

/// A kernel, a value for each field of its shader's `Params`, and the memory that it touches.
#[derive(Clone, Debug)]
pub(crate) struct KernelLaunch {
    pub(super) kernel: Kernel,
    pub(super) label: String,
    pub(super) fields: Vec<(&'static str, Word)>,
    pub(super) bindings: Vec<(&'static str, Binding)>,
    pub(super) workgroups: usize,
    pub(super) flops: f64,
    pub(super) loops: usize,
    reads: Vec<Tensor>,
    writes: Vec<Tensor>,
    /// Launches of one set touch nothing that another of them writes.
    disjoint_set: Option<u32>,
}

impl KernelLaunch {
    pub fn new(kernel: Kernel, label: &str, invocations: usize) -> Self {
        Self {
            workgroups: invocations.div_ceil(kernel.workgroup),
            kernel,
            label: label.into(),
            fields: Vec::new(),
            bindings: Vec::new(),
            flops: 0.0,
            loops: 0,
            reads: Vec::new(),
            writes: Vec::new(),
            disjoint_set: None,
        }
    }

    /// Sets one of the kernel's constants.
    pub fn with(self, name: &'static str, value: impl Into<usize>) -> Self {
        Self { kernel: self.kernel.with(name, value), ..self }
    }

    /// Lets each workgroup do the work of this many, which the shader knows as `ROUNDS`.
    pub fn in_rounds(self, rounds: usize) -> Self {
        Self { workgroups: self.workgroups.div_ceil(rounds), ..self.with("ROUNDS", rounds) }
    }

    /// Sets a count, an offset or a flag.
    pub fn set(mut self, field: &'static str, value: impl TryInto<u32>) -> Self {
        let word = value.try_into().unwrap_or_else(|_| panic!("{field} of {} exceeds 32 bits", self.label));
        self.fields.push((field, Word::Count(word)));
        self
    }

    pub fn float(mut self, field: &'static str, value: f32) -> Self {
        self.fields.push((field, Word::Float(value)));
        self
    }

    /// Binds a tensor of which the kernel touches only the parts given to [`Self::reads`] and [`Self::writes`].
    pub fn bind(mut self, name: &'static str, tensor: Tensor) -> Self {
        self.bindings.push((name, Binding { tensor, usage: Use::Write, data_offset: 0 }));
        self
    }

    pub fn read(mut self, name: &'static str, tensor: Tensor) -> Self {
        self.bindings.push((name, Binding { tensor, usage: Use::Read, data_offset: 0 }));
        self.reads(tensor)
    }

    /// Binds a tensor that the kernel writes, and may read.
    pub fn write(self, name: &'static str, tensor: Tensor) -> Self {
        self.bind(name, tensor).writes(tensor)
    }

    /// Binds one of the kernel's results.
    pub fn store_or_accumulate(mut self, name: &'static str, output: Output) -> Self {
        let Output { tensor, accumulates, data, activation_backward } = output;
        let flags: &[&str] = match activation_backward {
            ActivationBackward::Identity => &[],
            ActivationBackward::Tanh => &["TANH_BACKWARD"],
            ActivationBackward::Relu => &["RELU_BACKWARD"],
            ActivationBackward::ReluDropout => &["RELU_BACKWARD", "DROPOUT_BACKWARD"],
        };
        let flags = flags.iter().copied().chain(accumulates.then_some("ACCUMULATE"));
        flags.for_each(|flag| self.kernel.flag_result(name, flag));
        let data_offset = data.map_or(0, |data| data.column_offset(tensor));
        self.bindings.push((name, Binding { tensor, usage: Use::StoreOrAccumulate, data_offset }));
        self.reads.extend(data);
        self.writes(tensor)
    }

    pub fn reads(mut self, tensor: Tensor) -> Self {
        self.reads.push(tensor);
        self
    }

    pub fn writes(mut self, tensor: Tensor) -> Self {
        self.writes.push(tensor);
        self
    }

    /// Promises that no other launch with this kernel, label and `set` touches what this one writes, whatever the tensors
    /// say. A table that only those launches share makes a good number for the set.
    pub fn disjoint_within(self, set: u32) -> Self {
        Self { disjoint_set: Some(set), ..self }
    }

    /// States its multiply-adds, and the most loop iterations that one invocation runs.
    pub fn costs(self, multiply_adds: usize, loops: usize) -> Self {
        Self { flops: 2.0 * multiply_adds as f64, loops, ..self }
    }

    /// The bytes that it must move at least once.
    pub(super) fn bytes(&self) -> u64 {
        self.reads.iter().chain(&self.writes).map(Tensor::bytes).sum()
    }

    /// Whether the two must run in the order in which they were recorded.
    pub(super) fn conflicts_with(&self, other: &Self) -> bool {
        let overlap = |a: &[Tensor], b: &[Tensor]| a.iter().any(|a| b.iter().any(|b| a.overlaps(b)));
        let same_set = self.disjoint_set.is_some() && self.disjoint_set == other.disjoint_set;
        !(same_set && (&self.label, &self.kernel) == (&other.label, &other.kernel))
            && (overlap(&self.writes, &other.reads)
                || overlap(&self.reads, &other.writes)
                || overlap(&self.writes, &other.writes))
    }

    /// Whether the two can use one pipeline and one bind group.
    pub(super) fn binds_like(&self, other: &Self) -> bool {
        self.kernel == other.kernel
            && self.bindings.iter().all(|(name, binding)| other.get_arena(name) == Some(binding.tensor.arena))
    }

    pub(super) fn get_arena(&self, name: &str) -> Option<usize> {
        self.bindings.iter().find(|binding| binding.0 == name).map(|binding| binding.1.tensor.arena)
    }

    fn written_bindings(&self) -> impl Iterator<Item = &(&'static str, Binding)> {
        self.bindings.iter().filter(|(_, binding)| binding.usage != Use::Read)
    }

    pub(super) fn written_arenas(&self) -> impl Iterator<Item = usize> {
        self.written_bindings().map(|(_, binding)| binding.tensor.arena)
    }

    /// Makes the tensors of each arena that it writes share one binding. It is called once all tensors are bound.
    pub(super) fn share_bindings(&mut self) {
        let find_owner = |&(name, Binding { tensor, .. }): &(&'static str, Binding)| {
            let writers = self.written_bindings().filter(|(_, binding)| binding.tensor.arena == tensor.arena);
            Some((name, writers.map(|writer| writer.0).min()?))
        };
        let mut owners = Vec::from_iter(self.bindings.iter().filter_map(find_owner));
        owners.sort_unstable();
        self.kernel.binding_owners = owners;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::gpu::{KernelConfig, KernelTarget, Memory, Pool};

    #[test]
    fn a_buffer_that_is_written_has_one_binding_and_any_other_is_read_only() {
        let mut memory = Memory::new(1 << 20);
        let [output, scratch, features] =
            [Pool::Scratch, Pool::Scratch, Pool::Features].map(|pool| memory.allocate(pool, 4, 4));
        let list_bindings = |terms| {
            let launch = KernelConfig::new(KernelTarget::Gpu, None).sum_launch("sum_parts", "test", [4, 4], 1);
            let mut launch = launch.read("terms", terms).store_or_accumulate("output", Output::store(output));
            launch.share_bindings();
            let text = launch.kernel.assemble(false).text;
            Vec::from_iter(
                text.lines().filter(|line| line.starts_with("@group(1)")).map(|line| line.contains("read_write")),
            )
        };
        assert_eq!(list_bindings(scratch), [true]);
        assert_eq!(list_bindings(features), [true, false]);
    }
}
