//! What a kernel takes, as naga reads it from the WGSL, so that the host keeps no copy of any struct.

use naga::ScalarKind;
use naga::valid::{Capabilities, ValidationFlags, Validator};

use super::kernel::{Access, Source};
use super::launch::{Binding, Use, Word};
use super::{KernelLaunch, Memory, Pool};

/// The layout of an `Entry` of `common/launch.wgsl`, in words.
pub(super) struct Interface {
    pub tensors: Vec<(&'static str, Access)>,
    /// Each field of `Params`, its type and its offset.
    fields: Vec<(String, Option<ScalarKind>, usize)>,
    first_view: usize,
    view_words: usize,
    pub entry_words: usize,
}

impl Interface {
    pub fn parse(shader: &str, Source { text, tensors }: Source) -> (Self, naga::Module) {
        let module = naga::front::wgsl::parse_str(&text)
            .unwrap_or_else(|error| panic!("{}", error.emit_to_string_with_path(&text, shader)));
        // wgpu validates it too, but does not say what is invalid.
        if cfg!(debug_assertions)
            && let Err(error) = Validator::new(ValidationFlags::all(), Capabilities::all()).validate(&module)
        {
            panic!("{}", error.emit_to_string_with_path(&text, shader));
        }
        let (entry, entry_words) = get_members(&module, "Entry");
        let [views, params] = [2, 3].map(|member| entry[member].offset as usize / 4);
        let field = |field: &naga::StructMember| {
            let kind = match module.types[field.ty].inner {
                naga::TypeInner::Scalar(scalar) => Some(scalar.kind),
                _ => None,
            };
            (field.name.clone().unwrap_or_default(), kind, params + field.offset as usize / 4)
        };
        let fields = get_members(&module, "Params").0.iter().map(field).collect();
        (Self { tensors, fields, first_view: views, view_words: get_members(&module, "View").1, entry_words }, module)
    }

    /// The launch's entry, except for its field `start`. An argument that is missing, unknown or of another type is an
    /// error.
    pub fn encode_entry(&self, launch: &KernelLaunch, memory: &Memory) -> Result<Vec<u32>, String> {
        let mut words = vec![0; self.entry_words];
        words[1] = 1;
        for (name, kind, offset) in &self.fields {
            words[*offset] = match (find_argument(&launch.fields, name)?, kind) {
                (Word::Count(count), Some(ScalarKind::Uint)) => *count,
                (Word::Float(float), Some(ScalarKind::Float)) => float.to_bits(),
                (given, _) => return Err(format!("the field {name} is not of the type of {given:?}")),
            };
        }
        for (slot, &(name, access)) in self.tensors.iter().enumerate() {
            let &Binding { tensor, usage, data_offset } = find_argument(&launch.bindings, name)?;
            let arena = &memory.arenas[tensor.arena];
            let is_allowed = match usage {
                Use::Read => access != Access::Result,
                Use::Write => access == Access::ReadWrite,
                Use::StoreOrAccumulate => access == Access::Result,
            };
            if !is_allowed || (access == Access::Words) != (arena.pool == Pool::Graph) {
                return Err(format!(
                    "the tensor {name} is bound as {access:?}, and given to {usage:?} in {:?}",
                    arena.pool
                ));
            }
            let view = &mut words[self.first_view + slot * self.view_words..];
            view[..4].copy_from_slice(
                &[tensor.first(), tensor.row_stride, arena.model_stride(), data_offset].map(|word| word as u32),
            );
        }
        if launch.fields.len() + launch.bindings.len() > self.fields.len() + self.tensors.len() {
            return Err("it has an argument that the shader does not take".into());
        }
        Ok(words)
    }
}

fn find_argument<'a, T>(arguments: &'a [(&str, T)], name: &str) -> Result<&'a T, String> {
    let mut found = arguments.iter().filter(|argument| argument.0 == name);
    match (found.next(), found.next()) {
        (Some((_, argument)), None) => Ok(argument),
        _ => Err(format!("{name} must be given once")),
    }
}

/// A struct's members, and its size in words.
fn get_members<'a>(module: &'a naga::Module, name: &str) -> (&'a [naga::StructMember], usize) {
    let found = module.types.iter().find_map(|(_, ty)| match &ty.inner {
        naga::TypeInner::Struct { members, span } if ty.name.as_deref() == Some(name) => {
            Some((&members[..], *span as usize / 4))
        }
        _ => None,
    });
    found.unwrap_or_else(|| panic!("the shader has no struct {name}"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::gpu::{KernelConfig, KernelTarget, Output};

    #[test]
    fn an_argument_of_the_wrong_type_or_name_is_rejected() {
        let mut memory = Memory::new(1 << 20);
        let [floats, edges] = [Pool::Scratch, Pool::Graph].map(|pool| memory.allocate(pool, 4, 4));
        let start = KernelConfig::new(KernelTarget::Gpu, None).sum_launch("gather", "test", [4, 4], 1);
        let mut bound = start.clone().store_or_accumulate("output", Output::store(floats));
        bound.share_bindings();
        let (interface, _) = Interface::parse("gather", bound.kernel.assemble(false));
        let start = start.set("lists", 0).set("offsets", 0);
        let fields = start.clone().set("indices", 0).float("scale", 1.0);
        let tensors =
            |launch: KernelLaunch| launch.read("terms", floats).store_or_accumulate("output", Output::store(floats));
        assert!(interface.encode_entry(&tensors(fields.clone()), &memory).is_ok());

        let invalid = [
            ("scale", tensors(start.clone().set("indices", 0).set("scale", 1))),
            ("indices", tensors(start.clone().float("indices", 0.0).float("scale", 1.0))),
            ("indices", tensors(start.clone().read("indices", floats).float("scale", 1.0))),
            ("offsets", tensors(fields.clone().set("offsets", 0))),
            ("does not take", tensors(fields.clone().set("other", 0))),
            ("output", fields.clone().read("terms", floats).write("output", floats)),
            ("terms", fields.clone().read("terms", edges).store_or_accumulate("output", Output::store(floats))),
        ];
        for (message, launch) in invalid {
            let error = interface.encode_entry(&launch, &memory).unwrap_err();
            assert!(error.contains(message), "{error}");
        }
    }
}
