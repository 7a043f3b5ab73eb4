//! Why a module could not be rewritten, and what is worth a warning.

use std::fmt;

/// The result of a fallible operation of this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a module could not be rewritten.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The input has no content.
    #[error("the input is empty")]
    Empty,
    /// The input is neither a binary module nor WAT.
    #[error("the input is not WebAssembly: it has neither the binary header nor the text form")]
    NotWasm,
    /// The input is an archive of the named kind.
    #[error("the input is compressed with {0}: decompress it first")]
    Compressed(&'static str),
    /// The input is a component rather than a core module.
    #[error("the input is a component: rewrite its core modules before you compose them")]
    Component,
    /// The input is an object file, whose relocations a rewrite would break.
    #[error("the input is a relocatable object file: link it first")]
    Relocatable,
    /// The input has been through this rewriter or through Binaryen's.
    #[error("the module is already asyncified: it has {0}")]
    AlreadyRewritten(String),
    /// The input is text that does not parse.
    #[error("invalid WAT: {0}")]
    Text(String),
    /// The input ends in the middle of a module.
    #[error("the module is truncated: it ends unexpectedly {0}")]
    Truncated(Location),
    /// The input is malformed or does not validate.
    #[error("invalid module: {message} {location}")]
    Invalid {
        /// What is wrong.
        message: String,
        /// Where it is wrong.
        location: Location,
    },
    /// The input needs a proposal that is not part of Wasm 3.0.
    #[error("the module uses the {proposal} proposal, which is not supported {location}")]
    Unsupported {
        /// The name of the proposal.
        proposal: &'static str,
        /// Where it is first used.
        location: Location,
    },
    /// The input or the result is larger than we or the engines accept.
    #[error("{what} is {size}, over the limit of {limit}")]
    Limit {
        /// What was counted.
        what: String,
        /// The count.
        size: u64,
        /// The most that is accepted.
        limit: u64,
    },
    /// A module that should have been rewritten does not say that it was.
    #[error("the module was not rewritten by wasm-asyncify, or was stripped afterwards")]
    NotRewritten,
    /// Bytes that should be a saved stack are not.
    #[error("the bytes are not a stack that this module saved")]
    NotAStack,
    /// The options contradict each other or the module.
    #[error("{0}")]
    Options(String),
    /// The rewriter is at fault. Nothing is returned, rather than a module that may be wrong.
    #[error("internal error, please report it: {0}")]
    Internal(String),
}

/// A place in the binary form of the input.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Location {
    /// The byte offset from the start of the module.
    pub offset: usize,
    /// The function that holds that byte, if any: its index, and its name if it has one.
    pub function: Option<(u32, Option<String>)>,
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "(")?;
        if let Some((index, name)) = &self.function {
            write!(f, "in {}, ", describe_function(*index, name.as_deref()))?;
        }
        write!(f, "at offset {:#x})", self.offset)
    }
}

/// Names a function in a message. The name is quoted and escaped, as it comes from the module.
pub(crate) fn describe_function(index: u32, name: Option<&str>) -> String {
    match name {
        Some(name) => format!("function {index} {name:?}"),
        None => format!("function {index}"),
    }
}

// The input is validated before anything else reads it, so a later failure to read is our fault.
impl From<wasmparser::BinaryReaderError> for Error {
    fn from(error: wasmparser::BinaryReaderError) -> Self {
        Error::Internal(error.to_string())
    }
}

impl From<wasm_encoder::reencode::Error> for Error {
    fn from(error: wasm_encoder::reencode::Error) -> Self {
        Error::Internal(error.to_string())
    }
}

/// Something that did not stop the rewrite but may not be what the user meant.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Warning {
    /// A pattern in a list matched nothing.
    Unmatched {
        /// The list: `imports`, `add`, `remove` or `only`.
        list: &'static str,
        /// The pattern as it was given.
        pattern: String,
        /// The most similar name in the module.
        nearest: Option<String>,
    },
    /// The module has several memories and none is called `memory`, so it was given its own.
    AmbiguousMemory,
    /// A custom section was left out because it describes the code as it was.
    DroppedSection(String),
    /// The DWARF sections were left out, for this fault in them.
    DroppedDwarf(String),
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Warning::Unmatched { list, pattern, nearest } => {
                write!(f, "{pattern:?} in the {list} list matches nothing")?;
                nearest.iter().try_for_each(|name| write!(f, "; did you mean {name:?}?"))
            }
            Warning::AmbiguousMemory => write!(
                f,
                "none of the module's memories is called \"memory\", so stacks are saved to a new \
                 one, \"asyncify_memory\"; choose another with --memory"
            ),
            Warning::DroppedDwarf(cause) => {
                write!(f, "dropped the DWARF sections, which cannot be read: {cause}")
            }
            Warning::DroppedSection(name) => {
                write!(f, "dropped the section {name:?}, which no longer matches the code")
            }
        }
    }
}
