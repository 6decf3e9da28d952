//! A shader with its constants, and the WGSL text that they make.
//!
//! The files in `shaders/` are WGSL with three directives, each on a line of its own:
//!
//! - `#import NAME` adds `common/NAME.wgsl`, once.
//! - `#bind NAME KIND` adds `common/binding.wgsl` for one tensor.
//! - `#if NAME`, `#else` and `#end` keep lines by whether a constant is set and not zero. `#if !NAME` negates that.

use std::fmt::Write;

use include_dir::{Dir, include_dir};

use super::storage::ROW_VEC4S;
use super::uniforms::MAX_MODELS;

static SHADERS: Dir = include_dir!("$CARGO_MANIFEST_DIR/shaders");

/// The entries in a dispatch's list of launches. The one after the last launch ends the list.
pub(super) const LAUNCH_SLOTS: usize = 32;

/// A shader and the constants that it is compiled with. They are `const` and not `override` because they size
/// arrays in registers.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Kernel {
    pub shader: &'static str,
    pub workgroup: usize,
    constants: Vec<(&'static str, usize)>,
    /// The conditions of `binding.wgsl` that hold for each result.
    result_flags: Vec<(&'static str, &'static str)>,
    /// Each tensor in a buffer that the kernel writes, with the tensor that owns that buffer's one binding. WebGPU
    /// forbids a second binding of a writable buffer. Every other tensor has a read-only binding of its own.
    pub(super) binding_owners: Vec<(&'static str, &'static str)>,
}

/// What a shader may do with a tensor: see `common/binding.wgsl`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Access {
    Read,
    ReadWrite,
    Words,
    Result,
}

/// A kernel's whole WGSL text, and its tensors in the order of their views.
pub(super) struct Source {
    pub text: String,
    pub tensors: Vec<(&'static str, Access)>,
}

impl Kernel {
    pub fn new(shader: &'static str, workgroup: usize) -> Self {
        Self { shader, workgroup, constants: Vec::new(), result_flags: Vec::new(), binding_owners: Vec::new() }
    }

    pub fn with(mut self, name: &'static str, value: impl Into<usize>) -> Self {
        // The list is sorted, so that equal kernels compare equal and are compiled once.
        match self.constants.binary_search_by_key(&name, |constant| constant.0) {
            Ok(index) => self.constants[index].1 = value.into(),
            Err(index) => self.constants.insert(index, (name, value.into())),
        }
        self
    }

    pub(super) fn flag_result(&mut self, result: &'static str, flag: &'static str) {
        self.result_flags.push((result, flag));
    }

    fn is_set(&self, name: &str) -> bool {
        self.constants.iter().any(|&(known, value)| known == name && value != 0)
    }

    /// The tensor whose binding this one is accessed through, if its buffer is writable.
    pub(super) fn get_binding_owner(&self, tensor: &str) -> Option<&'static str> {
        self.binding_owners.iter().find(|entry| entry.0 == tensor).map(|entry| entry.1)
    }

    pub(super) fn has_binding(&self, tensor: &str) -> bool {
        self.get_binding_owner(tensor).is_none_or(|owner| owner == tensor)
    }

    /// With `images`, tensors lie in storage images.
    pub(super) fn assemble(&self, images: bool) -> Source {
        let kernel = self.clone().with("IMAGES", if images { ROW_VEC4S } else { 0 });
        let (mut body, mut tensors) = (String::new(), Vec::new());
        let mut files = vec![self.shader.to_owned(), "common/launch".to_owned()];
        let mut next = 0;
        while let Some(name) = files.get(next) {
            next += 1;
            for line in select_lines(read_shader(name), |name| kernel.is_set(name)) {
                if let Some(import) = line.strip_prefix("#import ").map(|name| format!("common/{name}")) {
                    files.extend((!files.contains(&import)).then_some(import));
                } else if let Some(declaration) = line.strip_prefix("#bind ") {
                    tensors.push(parse_binding(declaration));
                } else {
                    _ = writeln!(body, "{line}");
                }
            }
        }
        (0..tensors.len()).for_each(|slot| kernel.write_binding(&mut body, &tensors, slot));

        // WGSL requires extensions to be named before anything else.
        let mut text = String::from(if self.is_set("HALF") { "enable f16;\n" } else { "" });
        let sizes = [
            ("WORKGROUP_SIZE", self.workgroup),
            ("LAUNCH_SLOTS", LAUNCH_SLOTS),
            ("MAX_MODELS", MAX_MODELS),
            ("TENSOR_COUNT", tensors.len()),
        ];
        for (name, value) in sizes.iter().chain(&kernel.constants) {
            _ = writeln!(text, "const {name} = {value}u;");
        }
        Source { text: expand_aliases(text + &body), tensors }
    }

    fn write_binding(&self, text: &mut String, tensors: &[(&'static str, Access)], slot: usize) {
        let (name, access) = tensors[slot];
        let is_writable = |&(name, access): &(&str, Access)| {
            matches!(access, Access::ReadWrite | Access::Result) && self.get_binding_owner(name).is_some()
        };
        let is_true = |condition: &str| match condition {
            "HAS_BINDING" => self.has_binding(name),
            "WRITABLE" => is_writable(&tensors[slot]),
            "FIRST_WRITABLE" => tensors.iter().position(is_writable) == Some(slot),
            "RESULT" => access == Access::Result,
            "WORDS" => access == Access::Words,
            _ => self.is_set(condition) || self.result_flags.contains(&(name, condition)),
        };
        let (owner, mode) = self.get_binding_owner(name).map_or((name, "read"), |owner| (owner, "read_write"));
        for line in select_lines(read_shader("common/binding"), is_true).filter(|line| !line.starts_with("//")) {
            let line = line.replace("NAME", name).replace("OWNER", owner).replace("SLOT", &slot.to_string());
            _ = writeln!(text, "{}", line.replace("ACCESS", mode));
        }
    }
}

fn read_shader(name: &str) -> &'static str {
    let file = SHADERS.get_file(format!("{name}.wgsl")).and_then(|file| file.contents_utf8());
    file.unwrap_or_else(|| panic!("no shader is called {name}"))
}

fn parse_binding(declaration: &'static str) -> (&'static str, Access) {
    let mut words = declaration.split_whitespace();
    match (words.next(), words.next()) {
        (Some(name), Some("read")) => (name, Access::Read),
        (Some(name), Some("read_write")) => (name, Access::ReadWrite),
        (Some(name), Some("words")) => (name, Access::Words),
        (Some(name), Some("result")) => (name, Access::Result),
        _ => panic!("`#bind {declaration}` needs a name and a kind"),
    }
}

/// The lines outside any `#if`, and those in the branches that `is_true` selects.
fn select_lines(text: &str, is_true: impl Fn(&str) -> bool) -> impl Iterator<Item = &str> {
    let mut branches = Vec::new();
    text.lines().filter(move |&line| {
        match (line.strip_prefix("#if "), line) {
            (Some(condition), _) => {
                branches.push(is_true(condition.trim_start_matches('!')) != condition.starts_with('!'))
            }
            (_, "#else") => *branches.last_mut().expect("an #else follows an #if") ^= true,
            (_, "#end") => _ = branches.pop().expect("an #end follows an #if"),
            _ => return branches.iter().all(|&taken| taken),
        }
        false
    })
}

/// Replaces each alias by its type. naga takes an array under an alias and an equal one without for two types, and then
/// gives their HLSL helpers one name, which DXC rejects.
fn expand_aliases(mut text: String) -> String {
    let is_boundary = |c: char| !c.is_alphanumeric() && c != '_';
    while let Some((before, rest)) = text.split_once("\nalias ")
        && let Some((name, rest)) = rest.split_once(" = ")
        && let Some((kind, after)) = rest.split_once(';')
    {
        let words = [before, after].into_iter().flat_map(|part| part.split_inclusive(is_boundary));
        let expand = |word| match str::strip_prefix(word, name) {
            Some(boundary) if boundary.chars().all(is_boundary) => [kind, boundary],
            _ => [word, ""],
        };
        text = words.flat_map(expand).collect();
    }
    text
}
