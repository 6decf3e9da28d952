//! Honours `CUDA_VISIBLE_DEVICES`, by which Slurm and others give each task its GPU, and which Vulkan ignores.

const VARIABLE: &str = "CUDA_VISIBLE_DEVICES";
const NVIDIA: u32 = 0x10de;

/// What tells one adapter from another.
pub(super) struct Candidate {
    nvidia: bool,
    backend: wgpu::Backend,
    /// Such as `0000:3b:00.0`. These sort in bus order.
    pci_address: Option<String>,
    /// Such as `GPU-e3f822b9-8c5f-95a5-b379-8dfdeefd7758`.
    uuid: Option<String>,
}

impl Candidate {
    pub fn new(info: &wgpu::AdapterInfo) -> Self {
        // On DX12, wgpu gives all cards of one model the address of the first.
        let known = info.backend == wgpu::Backend::Vulkan && !info.device_pci_bus_id.is_empty();
        let pci_address = known.then(|| info.device_pci_bus_id.clone());
        let uuid = pci_address.as_ref().and_then(|address| {
            uuid_in(&std::fs::read_to_string(format!("/proc/driver/nvidia/gpus/{address}/information")).ok()?)
        });
        Self { nvidia: info.vendor == NVIDIA, backend: info.backend, pci_address, uuid }
    }
}

/// wgpu has no UUIDs, but NVIDIA's Linux driver describes each GPU. It writes question marks for one it cannot read.
fn uuid_in(information: &str) -> Option<String> {
    let uuid = information.lines().find_map(|line| line.strip_prefix("GPU UUID:"))?.trim();
    (!uuid.contains('?')).then(|| uuid.to_owned())
}

/// The index of the adapter to take when none is named, or why that cannot be told.
pub(super) fn default_adapter(adapters: &[Candidate]) -> Result<usize, String> {
    let Some(value) = std::env::var_os(VARIABLE) else { return Ok(0) };
    let value = value.to_string_lossy();
    allowed(&value, adapters)
        .map_err(|message| format!("{VARIABLE} is {value:?}, and {message}. Choose an adapter with `adapter`"))
}

/// The first GPU that `value` names or, if it hides them all, the first adapter that is not NVIDIA's.
fn allowed(value: &str, adapters: &[Candidate]) -> Result<usize, &'static str> {
    let gpus = nvidia_gpus(adapters);
    if gpus.is_empty() {
        return Ok(0);
    }
    // As in CUDA, an entry that names no GPU ends the list. Slurm writes `NoDevFiles` for a launch without GPUs.
    let names_a_gpu = |entry: &&str| !entry.is_empty() && !entry.starts_with('-') && *entry != "NoDevFiles";
    let entries: Vec<_> = value.split(',').map(str::trim).take_while(names_a_gpu).collect();
    match entries.first() {
        None => adapters.iter().position(|adapter| !adapter.nvidia).ok_or("that hides every adapter"),
        Some(uuid) if uuid.starts_with("GPU-") => by_uuid(uuid, &gpus),
        Some(_) => by_index(&entries.iter().map_while(|entry| entry.parse().ok()).collect::<Vec<_>>(), &gpus),
    }
}

/// Each of NVIDIA's GPUs once, in bus order, with its index. One GPU can be listed by several back ends and drivers.
fn nvidia_gpus(adapters: &[Candidate]) -> Vec<(usize, &Candidate)> {
    let mut gpus: Vec<_> = adapters.iter().enumerate().filter(|(_, adapter)| adapter.nvidia).collect();
    let backend = gpus.first().map(|(_, gpu)| gpu.backend);
    gpus.retain(|(_, gpu)| Some(gpu.backend) == backend);
    gpus.sort_by_key(|(_, gpu)| &gpu.pci_address);
    gpus.dedup_by(|(_, a), (_, b)| a.pci_address.is_some() && a.pci_address == b.pci_address);
    gpus
}

/// As in CUDA, the start of a UUID is enough.
fn by_uuid(start: &str, gpus: &[(usize, &Candidate)]) -> Result<usize, &'static str> {
    let mut matches = gpus.iter().filter(|(_, gpu)| gpu.uuid.as_ref().is_some_and(|uuid| uuid.starts_with(start)));
    match (matches.next(), matches.next(), gpus) {
        (Some((index, _)), None, _) | (None, _, [(index, Candidate { uuid: None, .. })]) => Ok(*index),
        (None, ..) => Err("no adapter is known to have that UUID"),
        _ => Err("several GPUs' UUIDs start like that"),
    }
}

fn by_index(indices: &[usize], gpus: &[(usize, &Candidate)]) -> Result<usize, &'static str> {
    let &first = indices.first().ok_or("that is neither a GPU's index nor its UUID")?;
    if gpus.len() > 1 && gpus.iter().any(|(_, gpu)| gpu.pci_address.is_none()) {
        return Err("the driver does not tell the GPUs' order on the PCI bus");
    }
    // Where a cgroup hides the other GPUs, Slurm numbers the rest from 0. A list that still counts the hidden ones
    // shows by running past the end, and it can be followed if it names as many GPUs as are left.
    let index = if indices.iter().all(|&index| index < gpus.len()) {
        first
    } else if indices.len() == gpus.len() {
        indices.iter().filter(|&&index| index < first).count()
    } else {
        return Err("fewer NVIDIA GPUs than that are visible, so it cannot be told which one is meant");
    };
    Ok(gpus[index].0)
}

#[cfg(test)]
mod tests {
    use wgpu::Backend::{Dx12, Vulkan};

    use super::*;

    fn gpu(bus: u8) -> Candidate {
        let (pci_address, uuid) = (Some(format!("0000:{bus:02x}:00.0")), Some(format!("GPU-{bus:02x}ff")));
        Candidate { nvidia: true, backend: Vulkan, pci_address, uuid }
    }

    fn nameless(backend: wgpu::Backend) -> Candidate {
        Candidate { nvidia: true, backend, pci_address: None, uuid: None }
    }

    fn other() -> Candidate {
        Candidate { nvidia: false, ..nameless(Vulkan) }
    }

    #[test]
    fn the_first_entry_is_an_index_in_bus_order_or_the_start_of_a_uuid() {
        let node = [gpu(0xaf), other(), gpu(0x3b), gpu(0x3c), other()];
        let cases = [("0", 2), ("1", 3), ("2", 0), (" 2, 0", 0), ("1,-1,7", 3), ("GPU-3cff", 3), ("GPU-a,GPU-3b", 0)];
        cases.into_iter().for_each(|(value, index)| assert_eq!(allowed(value, &node), Ok(index), "{value}"));
        for value in ["3", "0,5", "GPU-3", "GPU-77", "MIG-3bff", "all"] {
            assert!(allowed(value, &node).is_err(), "{value}");
        }
    }

    #[test]
    fn hiding_leaves_the_other_makers_adapters() {
        for value in ["", "-1", "-1,0", "NoDevFiles"] {
            assert_eq!(allowed(value, &[gpu(1), gpu(2), other(), other()]), Ok(2), "{value}");
            assert!(allowed(value, &[gpu(1)]).is_err(), "{value}");
        }
        ["", "3", "GPU-77"].into_iter().for_each(|value| assert_eq!(allowed(value, &[other(), other()]), Ok(0)));
    }

    #[test]
    fn gpus_that_a_cgroup_leaves_may_be_numbered_either_way() {
        ["0", "3"].into_iter().for_each(|value| assert_eq!(allowed(value, &[gpu(9), other()]), Ok(0)));
        for (value, index) in [("0,1", 1), ("1", 0), ("1,2", 1), ("3,2", 0)] {
            assert_eq!(allowed(value, &[gpu(9), gpu(8)]), Ok(index), "{value}");
        }
        assert!(allowed("3", &[gpu(9), gpu(8)]).is_err());
        assert!(allowed("GPU-77", &[gpu(9)]).is_err());
    }

    #[test]
    fn a_gpu_that_is_listed_twice_counts_once() {
        assert_eq!(allowed("1", &[gpu(1), gpu(1), gpu(2), gpu(2), nameless(Dx12), nameless(Dx12)]), Ok(2));
    }

    #[test]
    fn a_gpu_without_an_address_is_taken_only_if_it_is_alone() {
        for value in ["0", "GPU-77"] {
            assert_eq!(allowed(value, &[other(), nameless(Dx12)]), Ok(1));
            assert!(allowed(value, &[nameless(Dx12), nameless(Dx12)]).is_err());
        }
    }

    #[test]
    fn the_uuid_is_read_from_the_drivers_description() {
        assert_eq!(uuid_in("IRQ:   \t\t 44\nGPU UUID: \t GPU-e3f8-8c5f\nBus Type: PCIe\n").unwrap(), "GPU-e3f8-8c5f");
        assert_eq!(uuid_in("GPU UUID: \t GPU-????????-????\n"), None);
    }
}
