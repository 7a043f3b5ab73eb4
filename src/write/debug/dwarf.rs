//! DWARF: read and written again by gimli, with every address of code moved.

use std::ops::Range;

use gimli::write::{
    self, Address, AttributeValue, ConvertError, ConvertLineSequenceEnd, ConvertUnit, ConvertUnitEntry,
    EndianVec, Expression, Location, LocationList, RangeList, Sections, UnitEntryId,
};
use gimli::{EndianSlice, LittleEndian, SectionId, constants as dw};
use wasm_encoder::{CustomSection, Encode, Section};

use super::Moves;
use crate::Context;

type Reader<'a> = EndianSlice<'a, LittleEndian>;
type Result<T> = std::result::Result<T, ConvertError>;

/// gimli writes entries recursively. Compilers nest them some tens deep.
const DEEPEST_ENTRY: isize = 1000;

/// Whether a section is written again, or is an index that a debugger can do without.
pub(crate) fn is_replaced(section: &str) -> bool {
    const NAMES: &str = "info abbrev line line_str str str_offsets addr ranges rnglists loc loclists \
        aranges names pubnames pubtypes gnu_pubnames gnu_pubtypes";
    section.strip_prefix(".debug_").is_some_and(|name| NAMES.split_whitespace().any(|known| known == name))
}

/// The output's DWARF sections.
pub(crate) fn moved(context: &Context, [moves, copies]: &[Moves; 2]) -> Result<Vec<u8>> {
    let load = |id: SectionId| {
        Ok::<_, ConvertError>(Reader::new(
            context.input.custom(id.name()).map_or(&[], |section| section.data()),
            LittleEndian,
        ))
    };
    let input = gimli::Dwarf::load(load)?;
    let (mut output, mut sections) = (write::Dwarf::new(), Sections::new(EndianVec::new(LittleEndian)));
    let mut units = output.convert(&input)?;
    while let Some((unit, root)) = units.read_unit()? {
        let mut converter = Converter { context, moves, copies, unit };
        converter.lines()?;
        converter.entries(root)?;
        converter.unit.write(&mut sections).map_err(ConvertError::Write)?;
    }
    output.write(&mut sections).map_err(ConvertError::Write)?;

    let mut bytes = Vec::new();
    sections.for_each(|id, data| {
        if !data.slice().is_empty() {
            CustomSection { name: id.name().into(), data: data.slice().into() }.append_to(&mut bytes);
        }
        Ok::<_, ConvertError>(())
    })?;
    Ok(bytes)
}

/// DWARF counts from the start of the code section.
fn from_address(moves: &Moves, address: u64) -> u32 {
    u32::try_from(address).unwrap_or(u32::MAX).saturating_add(moves.code_starts[0])
}

fn to_address(moves: &Moves, offset: u32) -> u64 {
    (offset - moves.code_starts[1]).into()
}

/// `None` for code that the linker removed, which it gives the address 0 or a very high one.
fn move_range(moves: &Moves, range: Range<u64>) -> Option<Range<u64>> {
    let moved = moves
        .range(from_address(moves, range.start)..from_address(moves, range.end))
        .filter(|_| range.start > 0)?;
    (!moved.is_empty()).then(|| to_address(moves, moved.start)..to_address(moves, moved.end))
}

struct Converter<'a, 'd> {
    context: &'a Context<'a>,
    moves: &'a Moves<'a>,
    /// The copies of split functions have lines, but no entries.
    copies: &'a Moves<'a>,
    unit: ConvertUnit<'a, Reader<'d>>,
}

impl<'a, 'd> Converter<'a, 'd> {
    fn lines(&mut self) -> Result<()> {
        let (moves, copies) = (self.moves, self.copies);
        let Some(mut program) = self.unit.read_line_program(None, Some(gimli::LineEncoding::default()))?
        else {
            return Ok(());
        };
        while let Some(sequence) = program.read_sequence()? {
            let start = sequence.start.unwrap_or(0);
            let end = match sequence.end {
                ConvertLineSequenceEnd::Length(length) => start.saturating_add(length),
                ConvertLineSequenceEnd::Address(end) => end,
            };
            let starts =
                sequence.rows.iter().map(|row| from_address(moves, start.saturating_add(row.address_offset)));
            let starts: Vec<_> = starts.collect();
            for moves in [moves, copies] {
                let rows = moves.rows(&starts, from_address(moves, end));
                let (Some(range), Some(&(first, _)), Some(&(last, _))) =
                    (move_range(moves, start..end), rows.first(), rows.last())
                else {
                    continue;
                };
                program.begin_sequence(Some(Address::Constant(to_address(moves, first))));
                for &(offset, row) in &rows {
                    program.generate_row(write::LineRow {
                        address_offset: (offset - first).into(),
                        op_index: 0,
                        ..sequence.rows[row]
                    });
                }
                program.end_sequence(range.end.max(to_address(moves, last) + 1) - to_address(moves, first));
            }
        }
        let (program, files) = program.program();
        self.unit.set_line_program(program, files);
        Ok(())
    }

    fn entries(&mut self, mut entry: ConvertUnitEntry<'a, Reader<'d>>) -> Result<()> {
        let root = self.unit.unit.root();
        self.attributes(root, &entry)?;
        // With a base of 0, every list in the unit holds plain addresses.
        let ranges = self.ranges(entry.read_unit.unit_ranges()?, &[self.moves, self.copies])?;
        let root = self.unit.unit.get_mut(root);
        root.delete(dw::DW_AT_high_pc);
        root.set(dw::DW_AT_low_pc, AttributeValue::Address(Address::Constant(0)));
        root.set(dw::DW_AT_ranges, ranges);

        while let Some(id) = self.unit.read_entry(&mut entry)? {
            if entry.depth > DEEPEST_ENTRY {
                return Err(ConvertError::InvalidAttributeValue);
            }
            let id = self.unit.add_entry(id, &entry);
            self.attributes(id, &entry)?;
        }
        Ok(())
    }

    fn attributes(&mut self, id: UnitEntryId, entry: &ConvertUnitEntry<'a, Reader<'d>>) -> Result<()> {
        let unit = entry.read_unit;
        let extent =
            unit.die_ranges(entry)?.next()?.and_then(|range| move_range(self.moves, range.begin..range.end));
        let removed =
            Address::Constant(u64::MAX >> (64 - 8 * u32::from(unit.encoding().address_size.clamp(1, 8))));
        for attribute in &entry.attrs {
            let value = attribute.value();
            let moved = match (attribute.name(), &value) {
                (
                    dw::DW_AT_macros | dw::DW_AT_macro_info | dw::DW_AT_GNU_macros | dw::DW_AT_GNU_pubnames,
                    _,
                ) => continue,
                (dw::DW_AT_high_pc, _) => {
                    AttributeValue::Data4(extent.as_ref().map_or(0, |range| (range.end - range.start) as u32))
                }
                (_, gimli::AttributeValue::Exprloc(expression))
                    if let Some(moved) = self.global(*expression, unit) =>
                {
                    AttributeValue::Exprloc(moved)
                }
                _ if let Some(address) = unit.attr_address(value)? => {
                    let offset = from_address(self.moves, address);
                    let moved = self.moves.range(offset..offset.saturating_add(1)).filter(|_| address > 0);
                    AttributeValue::Address(
                        moved.map_or(removed, |moved| Address::Constant(to_address(self.moves, moved.start))),
                    )
                }
                (dw::DW_AT_ranges, _) => self.ranges(unit.die_ranges(entry)?, &[self.moves])?,
                _ if let Some(locations) = unit.attr_locations(value)? => self.locations(locations, unit)?,
                _ => self.unit.convert_attribute_value(unit, attribute, &same_address)?,
            };
            self.unit.unit.get_mut(id).set(attribute.name(), moved);
        }
        Ok(())
    }

    fn ranges(
        &mut self,
        mut ranges: gimli::RangeIter<Reader<'d>>,
        places: &[&Moves],
    ) -> Result<AttributeValue> {
        let mut list = Vec::new();
        while let Some(range) = ranges.next()? {
            list.extend(places.iter().filter_map(|moves| move_range(moves, range.begin..range.end)).map(
                |range| write::Range::StartEnd {
                    begin: Address::Constant(range.start),
                    end: Address::Constant(range.end),
                },
            ));
        }
        Ok(AttributeValue::RangeListRef(self.unit.unit.ranges.add(RangeList(list))))
    }

    fn locations(
        &mut self,
        mut locations: gimli::LocListIter<Reader<'d>>,
        unit: gimli::UnitRef<'_, Reader<'d>>,
    ) -> Result<AttributeValue> {
        let mut list = Vec::new();
        while let Some(gimli::LocationListEntry { range, data }) = locations.next()? {
            let Some(range) = move_range(self.moves, range.begin..range.end) else { continue };
            let data = self
                .global(data, unit)
                .map_or_else(|| self.unit.convert_expression(unit, data, &same_address), Ok)?;
            list.push(Location::StartEnd {
                begin: Address::Constant(range.start),
                end: Address::Constant(range.end),
                data,
            });
        }
        Ok(AttributeValue::LocationListRef(self.unit.unit.locations.add(LocationList(list))))
    }

    /// An expression that starts from a global which has moved, renumbered.
    fn global(
        &self,
        expression: gimli::Expression<Reader<'d>>,
        unit: gimli::UnitRef<'_, Reader<'d>>,
    ) -> Option<Expression> {
        const GLOBAL: u8 = 1;
        let mut rest = expression.0;
        let gimli::Operation::WasmGlobal { index } =
            gimli::Operation::parse(&mut rest, unit.encoding()).ok()?
        else {
            return None;
        };
        let moved = Some(self.context.layout.global(index)).filter(|&moved| moved != index)?;
        let mut bytes = vec![dw::DW_OP_WASM_location.0, GLOBAL];
        moved.encode(&mut bytes);
        bytes.extend(rest.slice());
        Some(Expression::raw(bytes))
    }
}

/// Addresses in expressions are those of data.
fn same_address(address: u64) -> Option<Address> {
    Some(Address::Constant(address))
}
