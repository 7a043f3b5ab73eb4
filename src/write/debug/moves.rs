//! Where each instruction of the input is in the output. All offsets are from the start of a module.

use std::ops::Range;
use std::sync::OnceLock;

#[derive(Default)]
pub(crate) struct Moves<'a> {
    /// The bodies of the input's functions, in order.
    pub functions: Vec<Moved<'a>>,
    /// Where the contents of the code section start, in the input and in the output.
    pub code_starts: [u32; 2],
}

pub(crate) struct Moved<'a> {
    input: Range<u32>,
    output: Range<u32>,
    /// Positions in the output's body with their offsets in the input, or `None` if it was copied.
    origins: Option<&'a [(u32, u32)]>,
    /// Offsets in the input, each with the first position of an instruction from there or later.
    boundaries: OnceLock<Vec<(u32, u32)>>,
}

impl<'a> Moved<'a> {
    pub fn new(input: Range<u32>, output: Range<u32>, origins: Option<&'a [(u32, u32)]>) -> Self {
        Moved { input, output, origins, boundaries: OnceLock::new() }
    }

    /// Operands move to just before their call, so this is what keeps ranges nested and in order.
    fn boundary(&self, offset: u32) -> u32 {
        let Some(origins) = self.origins.filter(|_| offset > self.input.start) else {
            return self.output.start + (offset.max(self.input.start) - self.input.start);
        };
        let boundaries = self.boundaries.get_or_init(|| {
            let mut boundaries: Vec<(u32, u32)> = Vec::new();
            for &(position, origin) in origins {
                if boundaries.last().is_none_or(|&(latest, _)| origin > latest) {
                    boundaries.push((origin, position));
                }
            }
            boundaries
        });
        let next = boundaries.get(boundaries.partition_point(|&(origin, _)| origin < offset));
        next.map_or(self.output.end, |&(_, position)| self.output.start + position)
    }
}

impl Moves<'_> {
    fn overlapping(&self, range: &Range<u32>) -> &[Moved<'_>] {
        let first = self.functions.partition_point(|function| function.input.end <= range.start);
        let count = self.functions[first..].partition_point(|function| function.input.start < range.end);
        &self.functions[first..][..count]
    }

    /// Where the last of the functions ends in the output.
    pub fn end(&self) -> Option<u32> {
        self.functions.last().map(|function| function.output.end)
    }

    /// What a range of code has become, or `None` if it holds no code.
    pub fn range(&self, range: Range<u32>) -> Option<Range<u32>> {
        let functions = self.overlapping(&range);
        let (first, last) = (functions.first()?, functions.last()?);
        Some(first.boundary(range.start)..last.boundary(range.end.min(last.input.end)))
    }

    /// Moves a table of rows, each in force from its start until the next, and the last until `end`.
    /// Returns the output's offsets at which a row, given by its index, comes into force.
    pub fn rows(&self, starts: &[u32], end: u32) -> Vec<(u32, usize)> {
        let row_at =
            |offset| starts.partition_point(|&start| start <= offset).checked_sub(1).filter(|_| offset < end);
        let mut rows: Vec<(u32, usize)> = Vec::new();
        let mut add = |offset, row: Option<usize>| {
            rows.extend(
                row.filter(|&row| rows.last().is_none_or(|last| last.1 != row)).map(|row| (offset, row)),
            );
        };
        for Moved { input, output, origins, .. } in
            self.overlapping(&(starts.first().copied().unwrap_or(end)..end))
        {
            add(output.start, row_at(input.start));
            let Some(origins) = origins else {
                let first = starts.partition_point(|&start| start <= input.start);
                let inside = (first..starts.len()).take_while(|&row| starts[row] < input.end.min(end));
                inside.for_each(|row| add(starts[row] - input.start + output.start, Some(row)));
                continue;
            };
            origins.iter().for_each(|&(position, origin)| add(output.start + position, row_at(origin)));
        }
        rows
    }
}
