//! Lookups, copies, the ELU and dropout: `pointwise.wgsl`.

use std::collections::{BTreeMap, HashSet};

use super::pages::RowGradient;
use super::pointwise_launch::launch;
use super::{Dropout, Pages, Tape, Variable};
use crate::gpu::{NONE, Output, Pool, Tensor};

/// `dropout(x)`.
pub(crate) fn drop_out(tape: &mut Tape, label: &str, x: Variable, dropout: Dropout) -> Variable {
    let output = tape.variable(x.data.rows, x.data.width);
    Pointwise { dropout, ..Pointwise::whole(x, output) }.record(tape, label);
    output
}

/// `dropout(ELU(x))`.
pub(crate) fn elu(tape: &mut Tape, label: &str, x: Variable, dropout: Dropout) -> Variable {
    let output = tape.variable(x.data.rows, x.data.width);
    Pointwise { elu: true, dropout, ..Pointwise::whole(x, output) }.record(tape, label);
    output
}

pub(crate) fn copy(tape: &mut Tape, label: &str, x: Variable, output: Variable) {
    Pointwise::whole(x, output).record(tape, label);
}

/// Gives each row of `output` the row of `source` that `rows` names, after dropout, and zeros for [`NONE`]. In
/// training, a row that needs a gradient must not be named twice.
pub(crate) fn look_up(
    tape: &mut Tape,
    label: &str,
    source: &Pages,
    rows: impl IntoIterator<Item = u32>,
    output: Variable,
    dropout: Dropout,
) {
    let page_rows = source.page_rows();
    let mut by_page = BTreeMap::<u32, (Vec<u32>, Vec<u32>)>::new();
    for (to, row) in (0..).zip(rows) {
        let (page, from) = if row == NONE { (0, NONE) } else { (row / page_rows, row % page_rows) };
        by_page.entry(page).or_default().extend([(from, to)]);
    }
    for (page, (from, to)) in by_page {
        let named = || from.iter().filter(|&&row| row != NONE);
        let (rows, read) = (from.len(), named().count());
        let collides = || HashSet::<_>::from_iter(named()).len() < read;
        assert!(!(tape.training && source.gradient.is_needed() && collides()), "{label} looks a row up twice");
        let (tables, gradient) = ([tape.table(from), tape.table(to)], source.gradient);
        Pointwise { source: source.pages[page as usize], gradient, output, rows, read, tables, elu: false, dropout }
            .record(tape, label);
    }
}

/// A copy for the host to read.
pub(super) fn copy_to_results(tape: &mut Tape, source: Tensor) -> Tensor {
    let copy = tape.memory.allocate(Pool::Results, source.rows, source.width);
    let launch = launch(&tape.config, "results", source.rows, source, [NONE; 2], Dropout::OFF);
    tape.push(launch.with("ELU", false).set("clears", false).store_or_accumulate("output", Output::store(copy)));
    copy
}

struct Pointwise {
    source: Tensor,
    gradient: RowGradient,
    output: Variable,
    /// The pairs of rows, and those of them that read the source.
    rows: usize,
    read: usize,
    /// Of the source's rows and the output's.
    tables: [u32; 2],
    elu: bool,
    dropout: Dropout,
}

impl Pointwise {
    fn whole(x: Variable, output: Variable) -> Self {
        let (rows, gradient) = (x.data.rows, RowGradient::Variable(x));
        Self {
            source: x.data,
            gradient,
            output,
            rows,
            read: rows,
            tables: [NONE; 2],
            elu: false,
            dropout: Dropout::OFF,
        }
    }

    fn record(self, tape: &mut Tape, label: &str) {
        let launch = launch(&tape.config, label, self.rows, self.source, self.tables, self.dropout);
        let launch = launch.with("ELU", self.elu).set("clears", false);
        tape.push(launch.clone().store_or_accumulate("output", Output::store(self.output.data)));
        tape.backward(move |tape| {
            if let Some(grad_source) = self.gradient.output(tape, self.read) {
                let grad_output = tape.get_grad(self.output);
                tape.push(
                    launch
                        .with("BACKWARD", true)
                        .read("grad_output", grad_output)
                        .store_or_accumulate("output", grad_source),
                );
            }
        });
    }
}
