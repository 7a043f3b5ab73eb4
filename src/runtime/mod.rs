//! The functions that the rewriter adds to a module.

mod batches;
mod call_host;
mod chunks;
mod forward;
mod library;
mod placeholders;
mod provided;
mod template;

pub(crate) use forward::search;
pub(crate) use library::{Item, Library};
pub(crate) use provided::provided;

use wasm_encoder::AbstractHeapType;

use crate::analyse::Target;
use crate::error::describe_function;
use crate::ir::{Code, Helper};
use crate::plan::Chunk;
use crate::read::Signature;
use crate::rewrite::Rewritten;
use crate::{Context, Result, limits};

/// What the runtime calls the module's first table.
pub(crate) const GUEST_TABLE: &str = "guest";

/// What the rewritten functions, taken together, ask of the runtime.
pub(crate) struct Needs {
    /// The hierarchies whose references are kept across a suspension.
    pub kept: Vec<AbstractHeapType>,
    /// The size of each function's frame, or 0 if it has none.
    pub frame_bytes: Vec<u32>,
    pub most_sites: u32,
    /// The functions with frames that a tail call may reach, in the order of their indices.
    tail_targets: Vec<(u32, Signature)>,
}

impl Needs {
    /// `functions` are the input's defined functions, then the thunks.
    pub fn new(context: &Context, functions: &[Rewritten]) -> Result<Needs> {
        let indexed = || (context.input.imported_functions()..).zip(functions);
        let largest = indexed().max_by_key(|(_, function)| function.site_count);
        let (index, most_sites) = largest.map_or((0, 0), |(index, function)| (index, function.site_count));
        // One word of a frame names both the function and the site.
        let limit = u32::MAX / context.layout.function_count.max(1);
        limits::check(most_sites.into(), limit.into(), || {
            format!(
                "the number of calls that may suspend in {}",
                describe_function(index, context.name(index))
            )
        })?;

        let mut kept: Vec<_> = functions.iter().flat_map(|function| &function.kept).copied().collect();
        kept.sort();
        kept.dedup();
        let targets = &context.analysis.tail_calls.targets;
        let tail_targets =
            indexed().filter(|(index, function)| function.site_count > 0 && targets.contains(index));
        let tail_targets = tail_targets.map(|(index, _)| (index, context.signature(index))).collect();
        let mut needs = Needs { kept, frame_bytes: Vec::new(), most_sites, tail_targets };
        let frame = |function: &Rewritten| {
            function.chunks.iter().map(|&chunk| needs.chunk_bytes(chunk, context.analysis.memory)).sum()
        };
        let imports = std::iter::repeat_n(0, context.input.imported_functions() as usize);
        needs.frame_bytes = imports.chain(functions.iter().map(frame)).collect();
        Ok(needs)
    }

    pub fn chunk_bytes(&self, chunk: Chunk, memory: Target) -> u32 {
        chunk.bytes(memory.pointer_bytes(), !self.kept.is_empty())
    }

    /// The hand-written part of the runtime, for [`Library::read`].
    pub fn assemble(&self, context: &Context) -> Result<Vec<u8>> {
        library::assemble(&template::text(context, self))
    }
}

/// An added function.
pub(crate) struct Definition {
    pub name: String,
    pub ty: Type,
    pub code: Code,
}

pub(crate) enum Type {
    /// It is called indirectly, so it must have this very type.
    Existing(u32),
    Like(Signature),
}

impl Definition {
    pub fn new(name: &str, signature: Signature, code: Code) -> Definition {
        Definition { name: name.into(), ty: Type::Like(signature), code }
    }

    pub fn of(helper: &Helper, context: &Context, needs: &Needs, library: &Library) -> Result<Definition> {
        let memory = context.analysis.memory;
        Ok(match helper {
            Helper::Runtime(name) if name == call_host::NAME => call_host::call_host(context),
            Helper::Runtime(name) => library.function(context, name)?,
            Helper::Save(chunk) => chunks::save(*chunk, memory, needs),
            Helper::SaveOnlySite(chunk) => chunks::save_only_site(*chunk),
            Helper::Restore(chunk) => chunks::restore(*chunk, memory, needs),
            Helper::Keep(batch) => batches::keep(*batch),
            Helper::Fetch(batch) => batches::fetch(*batch),
            Helper::Placeholder(heap_type) => placeholders::placeholder(&context.input.types, *heap_type),
            Helper::Resumer(_) => return Err(crate::Error::Internal("a copy is missing".into())),
            Helper::Entry(function) => provided::entry(context, *function),
            Helper::Stub(ty) => placeholders::stub(*ty),
            Helper::Forward(results) => forward::forward(context, needs, results),
        })
    }
}

/// The runtime function that does the work of a control function.
pub(crate) fn control(control: crate::abi::Control) -> Helper {
    use crate::abi::Control::{StopRewind, StopUnwind};
    Helper::Runtime(if matches!(control, StopUnwind | StopRewind) { "stop" } else { control.name() }.into())
}
