//! An explanation as text, and the tables that the page shares with it.

use std::cmp::Reverse;
use std::fmt;

use wasm_encoder::ValType;

use super::{Buffer, Cause, Cost, Explanation, Function, Why};
use crate::Context;
use crate::ir::Callee;

/// Numbers, then a name, in each row.
pub(super) struct Table {
    pub title: &'static str,
    pub columns: &'static [&'static str],
    pub rows: Vec<(Vec<usize>, String)>,
}

pub(super) fn class_label(context: &Context, class: Callee) -> String {
    let (call, ty) = match class {
        Callee::Table { table, ty } => (format!("call_indirect in table {table}"), ty),
        Callee::Reference { ty } => ("call_ref".into(), ty),
        _ => return String::new(),
    };
    let name = |ty: &ValType| if ty.is_reference() { "ref".into() } else { format!("{ty:?}").to_lowercase() };
    let list = |types: &[ValType]| types.iter().map(name).collect::<Vec<_>>().join(" ");
    let signature = context.input.types.signature(ty);
    format!("{call}, type {ty}: ({}) -> ({})", list(&signature.params), list(&signature.results))
}

impl Explanation {
    /// A cause in words, to follow the name of what it is the cause of.
    pub fn describe(&self, cause: Cause) -> String {
        match (cause, self.step(cause)) {
            (Cause::Function(_), Some((label, _))) => format!("may call {label}"),
            (_, Some((label, _))) => format!("has a {label}"),
            (Cause::Import, _) => "is an import that may suspend".into(),
            (Cause::Runtime, _) => "starts an unwind or stops a rewind".into(),
            (Cause::Preempted, _) => "has pause points".into(),
            (Cause::Listed, _) => "is on the add list or the only list".into(),
            _ => "may reach a function from outside the module".into(),
        }
    }

    pub(super) fn tables(&self) -> [Table; 3] {
        let table = |title, columns, rows: &mut dyn Iterator<Item = (Vec<usize>, String)>| {
            let mut rows: Vec<_> = rows.collect();
            rows.sort_by_key(|(numbers, _)| Reverse(numbers[0]));
            Table { title, columns, rows }
        };
        let cost = |cost: Cost, label: &String| {
            (cost.functions > 0).then(|| (vec![cost.added_bytes, cost.functions], label.clone()))
        };
        let imports = self.functions.iter().filter(|function| function.cause == Some(Cause::Import));
        let size =
            |f: &Function| (vec![f.added_bytes, f.input_bytes, f.frame_bytes as usize], f.label.clone());
        let columns = &["added bytes", "functions"];
        [
            table(
                "Imports, by the functions whose shortest chain of calls ends in them",
                columns,
                &mut imports.filter_map(|f| cost(f.pulls_in, &f.label)),
            ),
            table(
                "Indirect calls, by the functions whose shortest chain goes through them",
                columns,
                &mut self.indirect_calls.iter().filter_map(|c| cost(c.pulls_in, &c.label)),
            ),
            table(
                "Instrumented functions",
                &["added bytes", "input bytes", "frame bytes"],
                &mut self.functions.iter().filter(|f| f.instrumented).map(size),
            ),
        ]
    }

    /// What can be said of the buffer's size, and the functions that show it.
    pub(super) fn buffer_text(&self) -> (String, Vec<String>) {
        let (sentence, functions) = match &self.buffer {
            Buffer::Bounded { bytes, functions } => {
                (format!("The deepest stack needs a buffer of {bytes} bytes"), functions)
            }
            Buffer::Recursive { functions } => {
                ("No buffer is sure to be enough, because of this recursion".into(), functions)
            }
        };
        let functions = functions.iter().map(|&index| &self.functions[index as usize]);
        (sentence, functions.map(|f| format!("{} ({} bytes)", f.label, f.frame_bytes)).collect())
    }

    /// The explanation for a terminal, with at most `rows` rows in each table.
    pub fn text(&self, rows: usize) -> String {
        let mut lines = vec![self.output.report.to_string()];
        for table in self.tables().into_iter().filter(|table| !table.rows.is_empty()) {
            lines.extend([String::new(), format!("{}:", table.title)]);
            lines.push(table.columns.iter().map(|column| format!("{column:>13}")).collect());
            for (numbers, label) in table.rows.iter().take(rows) {
                lines.push(
                    numbers.iter().map(|number| format!("{number:>13}")).collect::<String>() + "  " + label,
                );
            }
            lines
                .extend((table.rows.len() > rows).then(|| format!("  and {} more", table.rows.len() - rows)));
        }
        let (sentence, functions) = self.buffer_text();
        lines.extend([String::new(), sentence + if functions.is_empty() { "." } else { ":" }]);
        lines.extend(functions.iter().map(|function| format!("  {function}")));
        lines.join("\n") + "\n"
    }
}

impl fmt::Display for Why {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some((_, end)) = self.chain.last() else {
            return writeln!(f, "{} is not instrumented", self.function);
        };
        let labels: Vec<_> = self.chain.iter().map(|(label, _)| label.as_str()).collect();
        writeln!(f, "{}, which {end}", labels.join("\n  -> "))
    }
}
