//! What a rewrite did.

use std::fmt;

use crate::Warning;

/// What a rewrite did. It displays as a one-line summary.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct Report {
    /// How many functions the input defines.
    pub functions: usize,
    /// How many of them can now suspend.
    pub instrumented: usize,
    /// The size of the input in its binary form.
    pub input_bytes: usize,
    /// The size of the output.
    pub output_bytes: usize,
    /// Whether legacy exception handling was translated to `try_table`, which old engines lack.
    pub translated_legacy_exceptions: bool,
    /// The features that the output may need although the input did not, as LLVM names them.
    pub features: Vec<&'static str>,
    /// What the user should be told.
    #[serde(skip)]
    pub warnings: Vec<Warning>,
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Report { functions, instrumented, input_bytes, output_bytes, .. } = *self;
        let growth = (output_bytes as f64 / input_bytes as f64 - 1.0) * 100.0;
        write!(f, "instrumented {instrumented} of {functions} functions; ")?;
        write!(f, "{input_bytes} -> {output_bytes} bytes ({growth:+.1}%)")?;
        if self.translated_legacy_exceptions {
            write!(f, "; translated legacy exceptions to try_table")?;
        }
        Ok(())
    }
}

/// How far a rewrite has got.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    /// Parsing the module and finding what may suspend.
    Analysing,
    /// Rewriting functions. They finish on several threads, so reports may arrive out of order.
    Rewriting {
        /// How many are finished.
        done: usize,
        /// How many there are.
        total: usize,
    },
    /// Putting the output together and validating it.
    Writing,
}
