//! StockNet's chain of latent variables: a prior, a posterior that also reads the label, and the divergence between
//! them: `latent_*.wgsl`, `divergence.wgsl`.

use super::matmul::{Matmul, WeightGradient};
use super::{Activation, Bias, Linear, Parameters, Tape, Variable, joined};
use crate::gpu::{Direction, Memory, Output};

/// One tanh layer, then a mean and, if it is to be sampled, a log-variance.
struct Gaussian {
    hidden: Linear,
    moments: Linear,
}

/// The vectors of every step, side by side in this order. Step t of sample s is row `t * samples + s`.
#[derive(Clone, Copy)]
pub(crate) struct Steps {
    pub samples: usize,
    /// The label, one-hot.
    pub y: Variable,
    /// The chain fills in z_(t-1), which is zero for the first step.
    pub z_before: Variable,
    /// What else the prior reads.
    pub known: Variable,
    /// The chain fills in z_t.
    pub z: Variable,
}

/// Where the noise comes from, as for dropout.
#[derive(Clone, Copy)]
pub(crate) struct Noise {
    /// Distinguishes this layer's random numbers from those of the others.
    pub layer: u32,
    /// A table of each row's key.
    pub keys: u32,
}

impl Gaussian {
    fn new(
        parameters: &mut Parameters,
        memory: &mut Memory,
        name: &str,
        inputs: &[usize],
        units: usize,
        sampled: bool,
    ) -> Self {
        let [hidden, mean, spread] = ["hidden", "mean", "log_variance"].map(|part| format!("{name}.{part}"));
        let moments = [(&*mean, units), (&*spread, units)];
        Self {
            hidden: Linear::new(parameters, memory, inputs, &[(&hidden, units)], Bias::With, Activation::Tanh),
            moments: Linear::new(
                parameters,
                memory,
                &[units],
                &moments[..=usize::from(sampled)],
                Bias::With,
                Activation::Identity,
            ),
        }
    }
}

pub(crate) struct Latent {
    prior: Gaussian,
    posterior: Option<Gaussian>,
    units: usize,
}

impl Latent {
    /// The posterior reads vectors of these widths, of which the first is the label. The prior reads the others.
    pub fn variational(parameters: &mut Parameters, memory: &mut Memory, inputs: &[usize], units: usize) -> Self {
        let prior = Gaussian::new(parameters, memory, "prior", &inputs[1..], units, true);
        Self { prior, posterior: Some(Gaussian::new(parameters, memory, "posterior", inputs, units, true)), units }
    }

    /// The same with no posterior and no sampling: z is the prior's mean.
    pub fn deterministic(parameters: &mut Parameters, memory: &mut Memory, inputs: &[usize], units: usize) -> Self {
        Self { prior: Gaussian::new(parameters, memory, "prior", &inputs[1..], units, false), posterior: None, units }
    }

    /// Fills in z, and returns each row's KL divergence.
    pub fn run(&self, tape: &mut Tape, steps: Steps, noise: Noise) -> Variable {
        let (rows, prior_input) = (steps.z.data.rows, joined([steps.z_before, steps.known]));
        let divergence = tape.variable(rows, 1);
        tape.clear(steps.z_before.data.rows(0..steps.samples));
        match &self.posterior {
            Some(posterior) if tape.training => {
                let q = self.chain(tape, posterior, steps, rows, noise);
                let hidden = self.prior.hidden.apply(tape, prior_input);
                let p = self.prior.moments.apply(tape, hidden);
                record_divergence(tape, q, p, divergence);
                return divergence;
            }
            // The labels of the earlier steps are history. The last is what is being predicted.
            Some(posterior) => {
                let last = rows - steps.samples..rows;
                self.chain(tape, posterior, steps, last.start, noise);
                let hidden = self.prior.hidden.apply(tape, prior_input.rows(last.clone()));
                self.prior.moments.apply_into(tape, hidden, steps.z.rows(last));
            }
            None => _ = self.chain(tape, &self.prior, steps, rows, noise),
        }
        tape.clear(divergence.data);
        divergence
    }

    /// Runs the posterior, or else the prior, over the first `rows` rows, and returns its moments.
    fn chain(&self, tape: &mut Tape, gaussian: &Gaussian, steps: Steps, rows: usize, noise: Noise) -> Variable {
        let Steps { samples, y, z_before, known, z } = steps;
        let (config, width, labelled) = (tape.config, z.data.width, self.posterior.is_some());
        let sampled = labelled && tape.training;
        let items = tape.variable(rows, (2 + usize::from(sampled)) * width);
        let (hidden, moments) = (items.columns(0..width), items.columns(width..items.data.width));

        // What does not depend on z is multiplied for all steps at once.
        let input = if labelled { joined([y, z_before, known]) } else { joined([z_before, known]) }.data;
        let (first, second) = (gaussian.hidden.matrix, gaussian.moments.matrix);
        let known_weights = first.values.rows(4 * (input.width - known.data.width)..first.values.rows);
        let label = gaussian.hidden.label.clone();
        tape.push(Matmul::new(known.data, known_weights, Output::store(hidden.data)).launch(&config, &label));

        let launch = |shader, direction| {
            let (launch, step_loops) =
                config.recurrence_launch(shader, "z", [samples * usize::from(rows > 0), width], direction, true);
            (launch.with("TWO_PHASES", true).with("LABELLED", labelled).with("SAMPLED", sampled))
                .read("hidden_weights", first.values)
                .read("moment_weights", second.values)
                .write("items", items.data)
                .set("samples", samples)
                .set("steps", rows / samples)
                .set("rows", z.data.rows)
                .set("units", self.units)
                .set("layer", noise.layer)
                .set("keys", noise.keys)
                .costs(16 * rows * width * items.data.width, 2 * rows / samples * step_loops)
        };
        let forward = launch("latent_forward", Direction::Forward).read("labels", y.data);
        tape.push(forward.write("z", z.data).write("z_before", z_before.data));
        let backward = launch("latent_backward", Direction::Backward);
        tape.backward(move |tape| {
            let grad_hidden = tape.accumulate_grad(hidden).tensor;
            let grad_moments = if sampled { tape.get_grad(moments) } else { tape.accumulate_grad(moments).tensor };
            let backward = backward.read("z", tape.get_grad(z)).read("z_before", tape.get_grad(z_before));
            tape.push(backward.writes(grad_hidden).writes(grad_moments));
            let grad_known = tape.accumulate_grad(known);
            tape.push(Matmul::back(grad_hidden, known_weights, grad_known).launch(&config, &label));
            tape.push(WeightGradient::new(input, grad_hidden, first).launch(&config, &label));
            tape.push(WeightGradient::new(hidden.data, grad_moments, second).launch(&config, &label));
        });
        moments
    }
}

/// `divergence = KL(q || p)`, of two Gaussians' means and log-variances.
fn record_divergence(tape: &mut Tape, q: Variable, p: Variable, divergence: Variable) {
    let (rows, width) = (q.data.rows, q.data.width / 2);
    let launch =
        tape.config.row_launch("divergence", "z", [rows, width]).set("rows", rows).costs(40 * rows * width, width);
    let forward = launch.clone().with("BACKWARD", false).read("posterior", q.data).read("prior", p.data);
    tape.push(forward.write("divergence", divergence.data));
    tape.backward(move |tape| {
        let backward = launch.with("BACKWARD", true).read("divergence", tape.get_grad(divergence));
        let backward = backward
            .store_or_accumulate("posterior", tape.accumulate_grad(q))
            .store_or_accumulate("prior", tape.accumulate_grad(p));
        tape.push(backward);
    });
}
