//! Reads tensors back to the host.

use std::ops::Range;

use rayon::prelude::*;

use super::submissions::ReadBack;
use super::{Engine, Tensor, Vec4};
use crate::Result;

/// Slots are read in groups of about this many bytes, so that one is processed while the next is copied.
const GROUP_BYTES: usize = 32 << 20;
/// Tensors that lie at most this many vec4s apart are read by one copy.
const MAX_GAP: usize = 64;

/// Tensors on their way to the host, for [`Engine::finish_read`].
pub(crate) struct PendingRead {
    plan: ReadPlan,
    buffers: Vec<ReadBack>,
}

/// The copies that read some tensors of one slot.
#[derive(Default)]
struct ReadPlan {
    /// For each staging buffer, the arenas and the ranges of vec4s that lie end to end in it.
    copies: Vec<Vec<(usize, Range<usize>)>>,
    /// The vec4s that the slot takes in each staging buffer.
    sizes: Vec<usize>,
    /// Each tensor's staging buffer, and its range there.
    tensors: Vec<(usize, Range<usize>)>,
}

impl ReadPlan {
    /// A staging buffer takes tensors until it has `max_size` vec4s.
    fn new(tensors: &[Tensor], max_size: usize) -> Self {
        let mut plan = Self { copies: vec![Vec::new()], sizes: vec![0], tensors: Vec::new() };
        for tensor in tensors {
            let range = tensor.contiguous_range();
            if plan.sizes.last().is_some_and(|&size| size > 0 && size + range.len() > max_size) {
                plan.copies.push(Vec::new());
                plan.sizes.push(0);
            }
            let buffer = plan.sizes.len() - 1;
            let (copies, size) = (&mut plan.copies[buffer], &mut plan.sizes[buffer]);
            match copies.last_mut() {
                Some((arena, last))
                    if *arena == tensor.arena && (last.end..=last.end + MAX_GAP).contains(&range.start) =>
                {
                    *size += range.end - last.end;
                    last.end = range.end;
                }
                _ => {
                    *size += range.len();
                    copies.push((tensor.arena, range.clone()));
                }
            }
            plan.tensors.push((buffer, *size - range.len()..*size));
        }
        plan
    }
}

impl Engine {
    /// One slot's copies of these tensors, one after the other.
    pub fn read(&self, tensors: &[Tensor], slot: usize) -> Result<Vec<Vec4>> {
        self.finish_read(self.start_read(tensors, slot)?)
    }

    /// Queues a copy of these tensors as the work submitted so far leaves them, and does not wait for it.
    pub fn start_read(&self, tensors: &[Tensor], slot: usize) -> Result<PendingRead> {
        let plan = ReadPlan::new(tensors, GROUP_BYTES / size_of::<Vec4>());
        Ok(PendingRead { buffers: self.submit_read(&plan, &[slot])?, plan })
    }

    /// Waits for the copy, and not for what was submitted after it.
    pub fn finish_read(&self, PendingRead { plan, buffers }: PendingRead) -> Result<Vec<Vec4>> {
        Ok(self.process_read(&plan, buffers, &[0], &|_, tensors| tensors.concat())?.remove(0))
    }

    /// Calls `process` on all cores, with each of `slots` and its copies of the tensors.
    pub fn map_slots<T: Send>(
        &self,
        tensors: &[Tensor],
        slots: &[usize],
        process: impl Fn(usize, &[&[Vec4]]) -> T + Sync,
    ) -> Result<Vec<T>> {
        let plan = ReadPlan::new(tensors, GROUP_BYTES / size_of::<Vec4>());
        let slot_bytes = size_of::<Vec4>() * plan.sizes.iter().sum::<usize>().max(1);
        let max_bytes = (GROUP_BYTES.max(slot_bytes * rayon::current_num_threads())).min(4 * GROUP_BYTES);
        let (mut results, mut pending) = (Vec::new(), None);
        for group in slots.chunks((max_bytes / slot_bytes).max(1)).map(Some).chain([None]) {
            let next = group.map(|slots| self.submit_read(&plan, slots).map(|buffers| (buffers, slots))).transpose()?;
            if let Some((buffers, slots)) = std::mem::replace(&mut pending, next) {
                results.extend(self.process_read(&plan, buffers, slots, &process)?);
            }
        }
        Ok(results)
    }

    fn submit_read(&self, plan: &ReadPlan, slots: &[usize]) -> Result<Vec<ReadBack>> {
        let submit = |(copies, size): (&Vec<(usize, Range<usize>)>, &usize)| {
            self.update_stats(|stats| stats.readbacks += 1);
            self.submissions.read_back((slots.len() * size * size_of::<Vec4>()) as u64, |encoder, staging| {
                let mut end = 0;
                for (&slot, (arena, range)) in slots.iter().flat_map(|slot| copies.iter().map(move |copy| (slot, copy)))
                {
                    let bytes = (range.len() * size_of::<Vec4>()) as u64;
                    self.buffers[*arena].copy(encoder, self.get_offset(*arena, slot, range.start), bytes, staging, end);
                    end += bytes;
                }
            })
        };
        plan.copies.iter().zip(&plan.sizes).map(submit).collect()
    }

    fn process_read<T: Send>(
        &self,
        plan: &ReadPlan,
        buffers: Vec<ReadBack>,
        slots: &[usize],
        process: &(impl Fn(usize, &[&[Vec4]]) -> T + Sync),
    ) -> Result<Vec<T>> {
        self.submissions.map(buffers, |buffers| {
            let process_slot = |(index, &slot): (usize, &usize)| {
                let get_tensor = |(buffer, range): &(usize, Range<usize>)| {
                    &bytemuck::cast_slice::<_, Vec4>(buffers[*buffer])[index * plan.sizes[*buffer]..][range.clone()]
                };
                process(slot, &Vec::from_iter(plan.tensors.iter().map(get_tensor)))
            };
            slots.par_iter().enumerate().map(process_slot).collect()
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::gpu::submissions::STAGING_BYTES;
    use crate::gpu::{Gpu, Memory, Pool};

    fn create_engine(rows: usize, slot_count: usize) -> (Engine, Tensor) {
        let gpu = Gpu::open().unwrap();
        let mut memory = Memory::new(gpu.binding_limit);
        let tensor = memory.allocate(Pool::Scratch, rows + 3, 1).rows(3..rows + 3);
        (Engine::new(&gpu, memory, &[], slot_count, 1, 0).unwrap(), tensor)
    }

    #[test]
    fn transfers_in_several_pieces_arrive_whole() {
        let rows = 2 * STAGING_BYTES / size_of::<Vec4>() + 5;
        let (engine, tensor) = create_engine(rows, 1);
        let values: Vec<Vec4> = (0..rows).map(|row| [row as f32; 4]).collect();
        engine.write(tensor, 0, &values);
        assert!(engine.read(&[tensor.rows(0..9), tensor.rows(9..rows)], 0).unwrap() == values);
    }

    #[test]
    fn a_read_gives_the_values_from_when_it_was_started() {
        let (engine, tensor) = create_engine(1, 1);
        let values = [[1.0f32; 4], [2.0; 4]];
        let reads = values.map(|value| {
            engine.write(tensor, 0, &value);
            engine.start_read(&[tensor], 0).unwrap()
        });
        assert_eq!(reads.map(|read| engine.finish_read(read).unwrap()[0]), values);
    }

    #[test]
    fn each_slot_gets_its_own_tensors_whether_or_not_their_copies_are_merged() {
        let (engine, tensor) = create_engine(200, 3);
        for slot in 0..3 {
            engine.write(tensor, slot, &Vec::from_iter((0..200).map(|row| [(1000 * slot + row) as f32; 4])));
        }
        let tensors = [0..2, 5..6, 150..151, 1..2, 7..7].map(|rows| tensor.rows(rows));
        let get_firsts = |_, tensors: &[&[Vec4]]| Vec::from_iter(tensors.concat().iter().map(|row| row[0] as usize));
        let expected = [[2000, 2001, 2005, 2150, 2001], [0, 1, 5, 150, 1]];
        assert_eq!(engine.map_slots(&tensors, &[2, 0], get_firsts).unwrap(), expected);
    }
}
