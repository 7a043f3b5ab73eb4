//! An explanation as one page, with no script and nothing to fetch.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::text::Table;
use super::treemap::{self, Rectangle};
use super::{Cause, Explanation, Function};

const MAP: Rectangle = Rectangle { origin: [0.0; 2], size: [1200.0, 620.0] };
/// Smaller functions share one tile in each group, and a table stops here.
const MOST_TILES: usize = 1500;
const MOST_ROWS: usize = 500;

fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

impl Explanation {
    /// The explanation as a self-contained page.
    pub fn html(&self, title: &str) -> String {
        let (sentence, functions) = self.buffer_text();
        let functions: String =
            functions.iter().map(|function| format!("<li>{}", escape(function))).collect();
        format!(
            "<!doctype html><html lang=en><meta charset=utf-8><title>{title}</title><style>{style}</style>\n\
             <h1>{title}</h1><p>{summary}\n<h2>Added bytes</h2>\
             <p>Each tile is a function. Those of one colour have the same cause. Point at one to see it.\n\
             {map}\n<h2>Buffer</h2><p>{sentence}.<ol>{functions}</ol>\n{tables}",
            title = escape(title),
            style = include_str!("page.css"),
            summary = escape(&self.output.report.to_string()),
            map = self.treemap(),
            tables =
                self.tables().iter().filter(|table| !table.rows.is_empty()).map(table).collect::<String>(),
        )
    }

    /// For each function, the first indirect call on its chain, or else where the chain ends.
    fn groups(&self) -> BTreeMap<&str, Vec<&Function>> {
        let mut known = vec![None; self.functions.len()];
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for function in self.functions.iter().filter(|function| function.added_bytes > 0) {
            let (mut chain, mut last) = (Vec::new(), function);
            let group = loop {
                chain.push(last.index as usize);
                match (known[last.index as usize], last.cause) {
                    (Some(group), _) => break group,
                    (_, Some(Cause::Function(next))) => last = &self.functions[next],
                    (_, Some(Cause::IndirectCall(class))) => break self.indirect_calls[class].label.as_str(),
                    (_, Some(Cause::Import | Cause::Runtime)) => break last.label.as_str(),
                    _ => break "the options",
                }
            };
            chain.into_iter().for_each(|index| known[index] = Some(group));
            groups.entry(group).or_default().push(function);
        }
        groups
    }

    fn treemap(&self) -> String {
        let bytes =
            |functions: &[&Function]| functions.iter().map(|function| function.added_bytes).sum::<usize>();
        let mut groups: Vec<_> = self.groups().into_iter().collect();
        groups.sort_by_cached_key(|(_, functions)| Reverse(bytes(functions)));
        let weights: Vec<_> = groups.iter().map(|(_, functions)| bytes(functions) as f64).collect();
        let least = weights.iter().sum::<f64>() as usize / (2 * MOST_TILES);

        let mut html = String::from("<div class=map>");
        for (hue, ((cause, functions), area)) in
            (210..).step_by(137).zip(groups.iter().zip(treemap::tiles(&weights, MAP)))
        {
            let (large, small): (Vec<&Function>, Vec<_>) =
                functions.iter().partition(|function| function.added_bytes > least);
            let mut entries: Vec<_> =
                large.iter().map(|function| (function.added_bytes, function.label.clone())).collect();
            entries.extend(
                (!small.is_empty()).then(|| (bytes(&small), format!("{} small functions", small.len()))),
            );
            entries.sort_by_key(|&(bytes, _)| Reverse(bytes));
            let weights: Vec<_> = entries.iter().map(|&(bytes, _)| bytes as f64).collect();
            for ((bytes, label), Rectangle { origin, size }) in
                entries.iter().zip(treemap::tiles(&weights, area))
            {
                let percent = |pair: [f64; 2]| [0, 1].map(|axis| 100.0 * pair[axis] / MAP.size[axis]);
                let ([left, top], [width, height], label) = (percent(origin), percent(size), escape(label));
                html += &format!(
                    "\n<div style=\"left:{left:.2}%;top:{top:.2}%;width:{width:.2}%;height:{height:.2}%;--hue:{hue}\" \
                     title=\"{label}&#10;+{bytes} bytes, because of {}\">{}</div>",
                    escape(cause),
                    if size[0] > 40.0 && size[1] > 16.0 { &label } else { "" },
                );
            }
        }
        html + "</div>"
    }
}

fn table(table: &Table) -> String {
    let head: String = table.columns.iter().map(|column| format!("<th>{column}")).collect();
    let row = |(numbers, label): &(Vec<usize>, String)| {
        let cells: String = numbers.iter().map(|number| format!("<td>{number}")).collect();
        format!("<tr>{cells}<td>{}\n", escape(label))
    };
    let rows: String = table.rows.iter().take(MOST_ROWS).map(row).collect();
    let more = table
        .rows
        .len()
        .checked_sub(MOST_ROWS + 1)
        .map_or(String::new(), |more| format!("<p>And {} more.", more + 1));
    format!("<h2>{}</h2><div class=rows><table><tr>{head}<th>\n{rows}</table></div>{more}\n", table.title)
}
