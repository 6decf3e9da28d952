//! Turns recordings into what the adapter can run: pipelines, launch lists and bind groups.

use std::num::NonZero;
use std::ops::Range;
use std::sync::Arc;

use rayon::prelude::*;
use wgpu::BufferUsages;

use super::kernel::LAUNCH_SLOTS;
use super::pipeline::Pipeline;
use super::program::{Dispatch, Program};
use super::submissions::STAGING_BYTES;
use super::uniforms::OFFSET_ALIGNMENT;
use super::{Engine, Kernel, KernelLaunch, Memory, NONE, Recording, StepUniform};
use crate::Result;
use crate::hash_map::{HashMap, HashSet};

/// Along one axis of a dispatch.
const MAX_WORKGROUPS: usize = 65_535;
/// The bytes bound as a dispatch's list of launches.
const LAUNCH_LIST_BYTES: usize = 512 * LAUNCH_SLOTS;
/// Desktop drivers reset a device that spends about two seconds on one submission. A dispatch with more arithmetic than
/// this, over all models, is split into several; the slowest GPUs take about a fifth of a second for it.
const MAX_DISPATCH_FLOPS: f64 = 2e10;

/// Some of a launch's workgroups.
struct Portion<'a> {
    launch: &'a KernelLaunch,
    workgroups: Range<usize>,
}

impl Portion<'_> {
    fn fraction(&self) -> f64 {
        self.workgroups.len() as f64 / self.launch.workgroups as f64
    }
}

/// The portions of one dispatch, and their `LaunchList` of `common/launch.wgsl`.
struct LaunchList<'a> {
    portions: Vec<Portion<'a>>,
    pipeline: &'a Pipeline,
    words: Vec<u32>,
    workgroups: usize,
}

/// Bind groups by pipeline and arenas.
type TensorGroups = HashMap<(*const Pipeline, Vec<usize>), wgpu::BindGroup>;

impl Engine {
    /// Compiles the kernels, uploads the tables and makes the bind groups.
    pub fn load(&self, recordings: Vec<Recording>) -> Result<Vec<Program>> {
        let (gpu, kernels) = (&self.gpu, HashSet::<_>::from_iter(recordings.iter().flat_map(Recording::kernels)));
        let pipelines: HashMap<&Kernel, Arc<Pipeline>> = Vec::from_iter(kernels)
            .into_par_iter()
            .with_max_len(1)
            .map(|kernel| (kernel, gpu.pipeline(kernel)))
            .collect();
        let (mut programs, mut tensor_groups, mut rest) = (Vec::new(), HashMap::default(), &recordings[..]);
        while !rest.is_empty() {
            // Recordings share buffers, since creating and filling one for each takes longer than a GPU takes to run it.
            let mut bytes = 0;
            let fits = |recording: &&Recording| {
                bytes += recording.table_bytes();
                bytes <= STAGING_BYTES as u64
            };
            let chunk;
            (chunk, rest) = rest.split_at(rest.iter().take_while(fits).count().max(1));
            programs.extend(self.load_chunk(chunk, &pipelines, &mut tensor_groups));
        }
        drop(pipelines);
        rayon::spawn(move || drop(recordings));
        Ok(programs)
    }

    fn load_chunk(
        &self,
        recordings: &[Recording],
        pipelines: &HashMap<&Kernel, Arc<Pipeline>>,
        tensor_groups: &mut TensorGroups,
    ) -> Vec<Program> {
        let (memory, slot_count) = (&self.memory, self.slot_count);
        let lists: Vec<Vec<LaunchList>> = (recordings.par_iter())
            .map(|recording| {
                let dispatches = recording.dispatches.iter().flat_map(|launches| split_launches(launches, slot_count));
                dispatches.map(|portions| LaunchList::new(portions, pipelines, memory)).collect()
            })
            .collect();

        let (mut list_words, mut table_words) = (Vec::new(), Vec::new());
        let pack = |(recording, lists): (&Recording, Vec<LaunchList>)| {
            let first = table_words.len();
            table_words.extend_from_slice(&recording.tables);
            table_words.resize(first + recording.tables.len().max(1).next_multiple_of(OFFSET_ALIGNMENT / 4), 0);
            let create_dispatch = |list: LaunchList| {
                let offset = 4 * list_words.len() as u32;
                list_words.extend_from_slice(&list.words);
                self.create_dispatch(&list, offset, tensor_groups)
            };
            (4 * first, 4 * recording.tables.len().max(4), Vec::from_iter(lists.into_iter().map(create_dispatch)))
        };
        let packed = Vec::from_iter(recordings.iter().zip(lists).map(pack));
        list_words.resize(list_words.len() + LAUNCH_LIST_BYTES / 4, 0);

        let upload = |label, words: &[u32], usage| {
            let buffer = self.gpu.create_buffer(label, size_of_val(words) as u64, usage);
            self.write_buffer(&buffer, words);
            buffer
        };
        let lists = upload("launch lists", &list_words, BufferUsages::UNIFORM);
        let tables = upload("index tables", &table_words, BufferUsages::STORAGE);
        let create_program = |(table_offset, table_bytes, dispatches)| {
            let bind_range = |buffer, offset: usize, size: usize| {
                let (offset, size) = (offset as u64, NonZero::new(size as u64));
                wgpu::BindingResource::Buffer(wgpu::BufferBinding { buffer, offset, size })
            };
            let resources = [
                bind_range(&lists, 0, LAUNCH_LIST_BYTES),
                bind_range(&self.step_uniforms, 0, size_of::<StepUniform>()),
                bind_range(&tables, table_offset, table_bytes),
                self.model_uniforms.as_entire_binding(),
            ];
            Program {
                step_group: self.create_bind_group("step", &self.gpu.step_layout, (0..).zip(resources)),
                dispatches,
            }
        };
        packed.into_iter().map(create_program).collect()
    }

    fn create_dispatch(&self, list: &LaunchList, offset: u32, tensor_groups: &mut TensorGroups) -> Dispatch {
        let &LaunchList { ref portions, pipeline, workgroups, .. } = list;
        let first = portions[0].launch;
        let arenas = pipeline.bindings.iter().filter_map(|&(_, name)| first.get_arena(name)).collect();
        let tensor_group = tensor_groups.entry((pipeline, arenas)).or_insert_with_key(|(_, arenas)| {
            let bindings = pipeline.bindings.iter().zip(arenas);
            let resources = bindings.map(|(&(binding, _), &arena)| (binding, self.buffers[arena].binding()));
            self.create_bind_group(first.kernel.shader, &pipeline.tensor_layout, resources)
        });
        let mut labels: Vec<_> = portions.iter().map(|portion| portion.launch.label.as_str()).collect();
        labels.sort_unstable();
        labels.dedup();
        let rows = self.gpu.config.threads.min(workgroups).max(workgroups.div_ceil(MAX_WORKGROUPS));
        Dispatch {
            pipeline: pipeline.pipeline.clone(),
            tensor_group: tensor_group.clone(),
            offset,
            grid: [workgroups.div_ceil(rows) as u32, rows as u32],
            is_per_model: first.written_arenas().any(|arena| self.memory.arenas[arena].model_stride() > 0),
            label: format!("{}: {}", first.kernel.shader, labels.join(", ")).into(),
            flops: portions.iter().map(|portion| portion.fraction() * portion.launch.flops).sum(),
            bytes: portions.iter().map(|portion| (portion.fraction() * portion.launch.bytes() as f64) as u64).sum(),
            invocations: (workgroups * first.kernel.workgroup) as u64,
        }
    }

    fn create_bind_group<'a>(
        &self,
        label: &str,
        layout: &wgpu::BindGroupLayout,
        resources: impl Iterator<Item = (u32, wgpu::BindingResource<'a>)>,
    ) -> wgpu::BindGroup {
        let entries = Vec::from_iter(resources.map(|(binding, resource)| wgpu::BindGroupEntry { binding, resource }));
        self.gpu.device.create_bind_group(&wgpu::BindGroupDescriptor { label: Some(label), layout, entries: &entries })
    }
}

impl<'a> LaunchList<'a> {
    fn new(portions: Vec<Portion<'a>>, pipelines: &'a HashMap<&Kernel, Arc<Pipeline>>, memory: &Memory) -> Self {
        let pipeline = &*pipelines[&portions[0].launch.kernel];
        let (mut words, mut end) = (vec![NONE; LAUNCH_SLOTS], 0);
        for (slot, Portion { launch, workgroups }) in portions.iter().enumerate() {
            let entry = pipeline.interface.encode_entry(launch, memory);
            let mut entry = entry.unwrap_or_else(|error| panic!("{}: {}: {error}", launch.kernel.shader, launch.label));
            entry[0] = (end as u32).wrapping_sub(workgroups.start as u32);
            words.extend(entry);
            end += workgroups.len();
            words[slot] = end as u32;
        }
        words.resize((words.len() + pipeline.interface.entry_words).next_multiple_of(OFFSET_ALIGNMENT / 4), 0);
        Self { portions, pipeline, words, workgroups: end }
    }
}

/// Distributes the launches' workgroups over as few dispatches as [`MAX_DISPATCH_FLOPS`] allows. No workgroup depends on
/// another.
fn split_launches(launches: &[KernelLaunch], model_count: usize) -> Vec<Vec<Portion<'_>>> {
    let (mut dispatches, mut portions, mut budget) = (Vec::new(), Vec::new(), MAX_DISPATCH_FLOPS);
    for launch in launches {
        let workgroup_flops = launch.flops * model_count as f64 / launch.workgroups as f64;
        let mut first = 0;
        while first < launch.workgroups {
            if workgroup_flops > budget && !portions.is_empty() {
                dispatches.push(std::mem::take(&mut portions));
                budget = MAX_DISPATCH_FLOPS;
            }
            let count = ((budget / workgroup_flops.max(1.0)) as usize).clamp(1, launch.workgroups - first);
            portions.push(Portion { launch, workgroups: first..first + count });
            (first, budget) = (first + count, budget - count as f64 * workgroup_flops);
        }
    }
    dispatches.push(portions);
    dispatches
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::gpu::{Gpu, GpuOptions, KernelTarget, ModelUniform, Output, Pool};

    /// Clears all rows but the last of a tensor of ones, for each model, and returns the dispatches.
    fn clear_rows(rows: usize, multiply_adds: usize, model_count: usize) -> Vec<Dispatch> {
        let gpu = GpuOptions { portable: true, target: Some(KernelTarget::Gpu), ..GpuOptions::default() };
        let gpu = Gpu::with_options(&gpu).unwrap();
        let mut memory = Memory::new(gpu.binding_limit);
        let tensor = memory.allocate(Pool::Scratch, rows + 1, 1);
        // A sum of no parts is zero.
        let launch = gpu.config.span_launch("sum_parts", "all", [rows, 1]).set("parts", 0).read("terms", tensor);
        let launch = launch.store_or_accumulate("output", Output::store(tensor)).costs(multiply_adds, 0);
        let recording = Recording::new(vec![launch], Vec::new(), &mut memory);
        let engine = Engine::new(&gpu, memory, &[], model_count, 1, 0).unwrap();
        let models = (0..model_count as u32).map(|slot| ModelUniform { slot, ..ModelUniform::default() });
        engine.select_models(&Vec::from_iter(models));
        engine.write_all(tensor, &vec![[1.0f32; 4]; rows + 1]);
        let program = engine.load(vec![recording]).unwrap().remove(0);
        engine.replay(&[vec![&program]], &mut |_| {}).unwrap();
        for slot in 0..model_count {
            assert_eq!(engine.read(&[tensor], slot).unwrap().iter().position(|&row| row != [0.0; 4]), Some(rows));
        }
        program.dispatches
    }

    #[test]
    fn a_launch_of_more_workgroups_than_one_axis_holds_reaches_each_row_and_no_other() {
        assert!(clear_rows(64 * (MAX_WORKGROUPS + 2), 0, 1)[0].grid[1] > 1);
    }

    #[test]
    fn a_launch_that_would_outlast_the_watchdog_is_split_and_more_so_for_more_models() {
        for (model_count, min_count) in [(1, 28), (3, 83)] {
            let dispatches = clear_rows(64_001, 275_000_000_000, model_count);
            assert!((min_count..min_count + 2).contains(&dispatches.len()), "{}", dispatches.len());
            assert!(dispatches.iter().all(|dispatch| dispatch.flops * model_count as f64 <= MAX_DISPATCH_FLOPS));
        }
    }
}
