//! Turns a function of the input into a [`Body`].
//!
//! walrus knows no operand types, so they come from wasmparser's validator, run alongside.

use wasm_encoder::reencode::{Reencode, RoundtripReencoder};
use wasmparser::{BlockType, Operator};

use super::Input;
use super::diagnose::{BodyValidator, validator_for};
use crate::ir::{Body, Callee, Catch, Effect, Kind, Label, Op, Segment, Shape, TypeList};
use crate::{Error, Result};

pub(crate) fn decode(input: &Input, function: u32) -> Result<Body> {
    let (unchecked, source) = input.body(function);
    let mut validator = validator_for(unchecked);
    let mut reader = source.get_binary_reader();
    validator.read_locals(&mut reader)?;

    let mut body = Body::new(input.signature(function));
    let locals = body.params as u32..validator.len_locals();
    let locals = locals.filter_map(|local| validator.get_local_type(local));
    body.locals.extend(locals.map(|ty| input.types.value(ty)));
    body.ops.reserve(source.range().len() / 2);

    let open = vec![(Label::FUNCTION, Label::FUNCTION)];
    let mut decoder = Decoder { input, validator, body, open, dead: None };
    let mut operators = wasmparser::OperatorsReader::new(reader);
    while !operators.eof() {
        let (operator, offset) = operators.read_with_offset()?;
        decoder.operator(&operator, offset, operators.original_position() - offset)?;
    }
    Ok(decoder.body)
}

struct Decoder<'a> {
    input: &'a Input<'a>,
    validator: BodyValidator<'a>,
    body: Body,
    /// The open constructs, each with the innermost one whose handlers are in force inside it.
    open: Vec<(Label, Label)>,
    /// In unreachable code: how many constructs have been opened inside it.
    dead: Option<u32>,
}

impl Decoder<'_> {
    fn operator(&mut self, operator: &Operator, offset: usize, len: usize) -> Result<()> {
        if self.is_dead(operator) {
            return Ok(self.validator.op(offset, operator)?);
        }
        let arity = operator.operator_arity(&self.validator.visitor(offset));
        let (pops, pushes) = arity.ok_or_else(|| Error::Internal("unknown arity".into()))?;
        self.validator.op(offset, operator)?;
        let kind = self.kind(operator, offset, len)?;
        let pushes = match kind {
            Kind::End(label) => self.body[label].results,
            _ if kind.is_terminator() => {
                self.dead = Some(0);
                TypeList::default()
            }
            _ => self.top_of_stack(pushes as usize)?,
        };
        self.body.ops.push(Op { kind, pops, pushes, origin: offset as u32 });
        Ok(())
    }

    fn is_dead(&mut self, operator: &Operator) -> bool {
        use Operator::*;
        let Some(depth) = self.dead else { return false };
        self.dead = match operator {
            Block { .. } | Loop { .. } | If { .. } | Try { .. } | TryTable { .. } => Some(depth + 1),
            End | Delegate { .. } => depth.checked_sub(1),
            Else | Catch { .. } | CatchAll if depth == 0 => None,
            _ => Some(depth),
        };
        self.dead.is_some()
    }

    fn top_of_stack(&mut self, count: usize) -> Result<TypeList> {
        let (validator, types) = (&self.validator, &self.input.types);
        let at = |depth| match validator.get_operand_type(depth) {
            Some(Some(ty)) => Ok(types.value(ty)),
            _ => Err(Error::Internal("an operand of reachable code has no type".into())),
        };
        Ok(match count {
            0 => TypeList::default(),
            1 => self.body.list(&[at(0)?]),
            _ => self.body.list(&(0..count).rev().map(at).collect::<Result<Vec<_>>>()?),
        })
    }

    fn kind(&mut self, operator: &Operator, offset: usize, len: usize) -> Result<Kind> {
        use Operator as O;
        let types = &self.input.types;
        let table = |table, ty| Callee::Table { table, ty: types.canonical(ty) };
        let reference = |ty| Callee::Reference { ty: types.canonical(ty) };
        Ok(match *operator {
            O::LocalGet { local_index } => Kind::LocalGet(local_index),
            O::LocalSet { local_index } => Kind::LocalSet(local_index),
            O::LocalTee { local_index } => Kind::LocalTee(local_index),
            O::GlobalGet { global_index: global } => {
                let is_mutable = self.input.globals[global as usize].mutable;
                Kind::GlobalGet { global, effect: if is_mutable { Effect::Read } else { Effect::Constant } }
            }
            O::GlobalSet { global_index } => Kind::GlobalSet(global_index),
            O::RefFunc { function_index } => Kind::RefFunc(function_index),
            O::DataDrop { data_index } => Kind::DropSegment(Segment::Data(data_index)),
            O::ElemDrop { elem_index } => Kind::DropSegment(Segment::Element(elem_index)),

            O::Call { function_index } => Kind::Call(Callee::Direct(function_index)),
            O::CallIndirect { type_index, table_index } => Kind::Call(table(table_index, type_index)),
            O::CallRef { type_index } => Kind::Call(reference(type_index)),
            O::ReturnCall { function_index } => Kind::ReturnCall(Callee::Direct(function_index)),
            O::ReturnCallIndirect { type_index, table_index } => {
                Kind::ReturnCall(table(table_index, type_index))
            }
            O::ReturnCallRef { type_index } => Kind::ReturnCall(reference(type_index)),

            O::Block { blockty } => self.open(Shape::Block, blockty),
            O::Loop { blockty } => self.open(Shape::Loop, blockty),
            O::If { blockty } => self.open(Shape::If, blockty),
            O::Try { blockty } => self.open(Shape::Try, blockty),
            O::TryTable { ref try_table } => {
                let catches = try_table.catches.iter().map(|catch| self.catch(catch)).collect();
                self.open(Shape::TryTable(catches), try_table.ty)
            }
            O::Else => Kind::Else(self.label(0)),
            O::Catch { tag_index } => self.handler(Some(tag_index)),
            O::CatchAll => self.handler(None),
            O::End => Kind::End(self.close()),
            O::Delegate { relative_depth } => Kind::Delegate(self.close(), self.enclosing(relative_depth).1),
            O::Rethrow { relative_depth } => Kind::Rethrow(self.label(relative_depth)),

            O::Return => Kind::Return,
            O::Br { relative_depth } => Kind::Br(self.label(relative_depth)),
            O::BrIf { relative_depth } => Kind::BrIf(self.label(relative_depth)),
            O::BrTable { ref targets } => {
                let depths = targets.targets().chain([Ok(targets.default())]);
                let labels = depths.map(|depth| Ok(self.label(depth?))).collect::<Result<_>>()?;
                self.body.br_tables.push(labels);
                Kind::BrTable(self.body.br_tables.len() as u32 - 1)
            }
            O::BrOnNull { relative_depth }
            | O::BrOnNonNull { relative_depth }
            | O::BrOnCast { relative_depth, .. }
            | O::BrOnCastFail { relative_depth, .. } => {
                self.body.generated.push(branch_on(operator)?);
                let index = self.body.generated.len() as u32 - 1;
                Kind::BrOn { index, label: self.label(relative_depth) }
            }
            _ => Kind::Copied { len: len as u8, effect: effect(operator, self.input.bytes[offset]) },
        })
    }

    fn enclosing(&self, depth: u32) -> (Label, Label) {
        self.open[self.open.len() - 1 - depth as usize]
    }

    fn label(&self, depth: u32) -> Label {
        self.enclosing(depth).0
    }

    fn handler(&mut self, tag: Option<u32>) -> Kind {
        let label = self.close();
        self.open.push((label, self.enclosing(0).1));
        Kind::Catch(label, tag)
    }

    fn open(&mut self, shape: Shape, ty: BlockType) -> Kind {
        let types = &self.input.types;
        let (params, results) = match ty {
            BlockType::Empty => Default::default(),
            BlockType::Type(ty) => (TypeList::default(), self.body.list(&[types.value(ty)])),
            BlockType::FuncType(index) => {
                let signature = types.signature(index);
                (self.body.list(&signature.params), self.body.list(&signature.results))
            }
        };
        let catches = matches!(shape, Shape::Try | Shape::TryTable(_));
        let label = self.body.label(shape, params, results);
        self.open.push((label, if catches { label } else { self.enclosing(0).1 }));
        Kind::Open(label)
    }

    fn close(&mut self) -> Label {
        self.open.pop().map_or(Label::FUNCTION, |(label, _)| label)
    }

    fn catch(&self, catch: &wasmparser::Catch) -> Catch {
        let (tag, passes_exception, depth) = match *catch {
            wasmparser::Catch::One { tag, label } => (Some(tag), false, label),
            wasmparser::Catch::OneRef { tag, label } => (Some(tag), true, label),
            wasmparser::Catch::All { label } => (None, false, label),
            wasmparser::Catch::AllRef { label } => (None, true, label),
        };
        Catch { tag, passes_exception, label: self.label(depth) }
    }
}

fn branch_on(operator: &Operator) -> Result<wasm_encoder::Instruction<'static>> {
    let owned: Operator<'static> = match *operator {
        Operator::BrOnCast { relative_depth, from_ref_type, to_ref_type } => {
            Operator::BrOnCast { relative_depth, from_ref_type, to_ref_type }
        }
        Operator::BrOnCastFail { relative_depth, from_ref_type, to_ref_type } => {
            Operator::BrOnCastFail { relative_depth, from_ref_type, to_ref_type }
        }
        Operator::BrOnNull { relative_depth } => Operator::BrOnNull { relative_depth },
        _ => Operator::BrOnNonNull { relative_depth: 0 },
    };
    Ok(RoundtripReencoder.instruction(owned)?)
}

fn effect(operator: &Operator, opcode: u8) -> Effect {
    match (operator, opcode) {
        (Operator::Unreachable, _) => Effect::Trap,
        (Operator::Throw { .. } | Operator::ThrowRef, _) => Effect::Throw,
        (Operator::Drop, _) => Effect::Drop,
        (Operator::V128Const { .. } | Operator::RefNull { .. }, _) => Effect::Constant,
        (Operator::Select, _) => Effect::Pure,
        // The scalar loads.
        (_, 0x28..=0x35) => Effect::Read,
        // The scalar constants.
        (_, 0x41..=0x44) => Effect::Constant,
        // Integer division and remainder, and truncation of floats, can trap.
        (_, 0x6d..=0x70 | 0x7f..=0x82 | 0xa8..=0xab | 0xae..=0xb1) => Effect::Other,
        // All other scalar arithmetic, comparison and conversion.
        (_, 0x45..=0xc4) => Effect::Pure,
        _ => Effect::Other,
    }
}
