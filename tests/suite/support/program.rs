//! Generates programs that follow the protocol of wat/README.md.
//!
//! wasm-smith's modules are varied but seldom run far, and have no legacy exceptions. These never
//! trap, throw often, pause deep inside expressions, and let every value reach the host.

use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};

const FUNCTIONS: usize = 6;

#[derive(Clone, Copy, PartialEq)]
pub enum Exceptions {
    Standard,
    Legacy,
    /// Legacy, with handlers that make no call that may suspend, so that nothing is translated.
    LegacyWithQuietHandlers,
}

#[derive(Clone, Copy, PartialEq)]
enum Type {
    I32,
    I64,
    F64,
    V128,
    Extern,
    Cell,
}
use Type::*;

impl Type {
    const ALL: [Type; 9] = [I32, I32, I32, I32, I64, F64, V128, Extern, Cell];

    fn text(self) -> &'static str {
        ["i32", "i64", "f64", "v128", "externref", "(ref $cell)"][self as usize]
    }

    fn to_i32(self) -> &'static str {
        let conversions = [
            "",
            "i32.wrap_i64",
            "i32.trunc_sat_f64_s",
            "i32x4.extract_lane 2",
            "call $unbox_or_zero",
            "struct.get $cell 0",
        ];
        conversions[self as usize]
    }

    fn of_i32(self) -> &'static str {
        ["", "i64.extend_i32_s", "f64.convert_i32_s", "i32x4.splat", "call $box", "struct.new $cell"]
            [self as usize]
    }
}

struct Label {
    name: String,
    carries: Option<Type>,
    is_loop: bool,
    is_handler: bool,
}

struct Generator {
    random: SmallRng,
    exceptions: Exceptions,
    labels: Vec<Label>,
    label_count: usize,
    locals: Vec<Type>,
    is_quiet: bool,
    has_tail_calls: bool,
    changes_table: bool,
}

pub fn generate(seed: u64, exceptions: Exceptions) -> Vec<u8> {
    let mut random = SmallRng::seed_from_u64(seed);
    let (has_tail_calls, changes_table) = (random.random(), random.random());
    let mut generator = Generator {
        random,
        exceptions,
        labels: Vec::new(),
        label_count: 0,
        locals: Vec::new(),
        is_quiet: false,
        has_tail_calls,
        changes_table,
    };
    let mut text = include_str!("program.wat").to_string();
    text.extend((0..FUNCTIONS).map(|index| generator.function(index)));
    text += "(func (export \"run\") (result i32)";
    for index in 0..FUNCTIONS {
        let call = format!(
            "(global.set $fuel (i32.const 40)) (call $observe (call $f{index} (i32.const 3) (i64.const 5) (call $box (i32.const 9))))"
        );
        text += &match exceptions {
            Exceptions::Standard => format!("block try_table (catch_all 0) {call} end end\n"),
            _ => format!("try {call} catch_all end\n"),
        };
    }
    text += "(call $f0 (i32.const 1) (i64.const 2) (ref.null extern)))";
    text += if generator.random.random() { "(export \"table\" (table $table))" } else { "" };
    wat::parse_str(&text).unwrap()
}

impl Generator {
    fn below(&mut self, limit: usize) -> usize {
        self.random.random_range(0..limit)
    }

    fn any_type(&mut self) -> Type {
        Type::ALL[self.below(Type::ALL.len())]
    }

    fn local(&mut self, ty: Type) -> usize {
        let locals: Vec<_> = (0..self.locals.len()).filter(|&local| self.locals[local] == ty).collect();
        locals[self.below(locals.len())]
    }

    fn function(&mut self, index: usize) -> String {
        self.locals = vec![I32, I64, Extern, F64, V128, Cell];
        for _ in 0..self.below(24) {
            let ty = self.any_type();
            self.locals.push(ty);
        }
        let mut text = format!("(func $f{index} (type $function)");
        text.extend(self.locals[3..].iter().map(|ty| format!("(local {})", ty.text())));
        text += if self.exceptions == Exceptions::Standard { "(local $exception exnref)" } else { "" };
        for local in (0..self.locals.len()).filter(|&local| self.locals[local] == Cell) {
            text += &format!("(local.set {local} (struct.new $cell (i32.const {local})))");
        }
        text += "(drop (br_if 0 (local.get 0) (i32.eqz (call $has_fuel))))\n";
        text += &self.statements(4);
        text += &match self.below(12) {
            0 | 1 => self.interpreter(),
            // Long enough to be planned as large functions are.
            2 => (0..120).map(|_| self.statements(2)).collect(),
            _ => self.statements(3),
        };
        for local in 0..self.locals.len() {
            if self.random.random() {
                text += &format!("local.get {local} {} call $observe\n", self.locals[local].to_i32());
            }
        }
        text + &self.value(I32, 2) + ")\n"
    }

    /// A loop round a switch with enough cases to be taken for the heart of an interpreter.
    fn interpreter(&mut self) -> String {
        const CASES: usize = 50;
        let (label, inside) = self.labelled(None, true, |this| {
            let depths: String = (0..CASES).map(|depth| format!(" {depth}")).collect();
            let (local, step) = (this.local(I32), this.below(CASES));
            let mut text = "block ".repeat(CASES);
            text += &format!("local.get {local} i32.const {step} i32.add local.tee {local} ");
            text += &format!("i32.const {CASES} i32.rem_u br_table {depths}\n");
            for _ in 0..CASES {
                let (case, again) = (this.statement(2), this.condition(0));
                text += &format!("end {case} {again} call $has_fuel i32.and br_if $again\n");
            }
            text
        });
        format!("loop {label} {} end\n", inside.replace("$again", &label))
    }

    /// Generates `inside` with a new label in scope, and returns the label's name too.
    fn labelled(
        &mut self,
        carries: Option<Type>,
        is_loop: bool,
        inside: impl FnOnce(&mut Self) -> String,
    ) -> (String, String) {
        self.label_count += 1;
        let name = format!("$l{}", self.label_count);
        self.labels.push(Label { name: name.clone(), carries, is_loop, is_handler: false });
        let text = inside(self);
        self.labels.pop();
        (name, text)
    }

    fn pick_label(&mut self, is_wanted: impl Fn(&Label) -> bool) -> Option<usize> {
        let labels: Vec<_> = (0..self.labels.len()).filter(|&index| is_wanted(&self.labels[index])).collect();
        (!labels.is_empty()).then(|| labels[self.below(labels.len())])
    }

    fn statements(&mut self, depth: u32) -> String {
        (0..1 + self.below(3)).map(|_| self.statement(depth) + "\n").collect()
    }

    /// Statements, and then a value if one is wanted.
    fn arm(&mut self, ty: Option<Type>, depth: u32) -> String {
        self.statements(depth) + &ty.map_or(String::new(), |ty| self.value(ty, depth))
    }

    fn statement(&mut self, depth: u32) -> String {
        let (ty, inner) = (self.any_type(), depth.saturating_sub(1));
        match self.below(if depth == 0 { 6 } else { 16 }) {
            0 | 1 => format!("{} local.set {}", self.value(ty, inner), self.local(ty)),
            2 => format!("{} {} call $observe", self.value(ty, inner), ty.to_i32()),
            3 => format!("{} {} i32.store", self.address(inner), self.value(I32, inner)),
            4 => format!("{} global.set $global", self.value(I32, inner)),
            5 => format!("{} {} struct.set $cell 0", self.value(Cell, inner), self.value(I32, inner)),
            6..=10 => self.construct(None, inner),
            11 | 12 => self.branch(inner),
            13 if self.changes_table => {
                format!(
                    "(table.set $table (i32.const {}) (ref.func $f{}))",
                    self.below(FUNCTIONS),
                    self.below(FUNCTIONS)
                )
            }
            _ => {
                let condition = self.condition(inner);
                let (label, exit) = self.labelled(None, false, |this| this.exit(inner));
                format!("{condition} if {label} {exit} end")
            }
        }
    }

    fn branch(&mut self, depth: u32) -> String {
        let Some(index) = self.pick_label(|_| true) else { return String::new() };
        let Label { carries, is_loop, .. } = self.labels[index];
        let value = carries.map_or(String::new(), |ty| self.value(ty, depth));
        let fuel = if is_loop { "call $has_fuel i32.and" } else { "" };
        let drop = if carries.is_some() { "drop" } else { "" };
        format!("{value} {} {fuel} br_if {} {drop}", self.condition(depth), self.labels[index].name)
    }

    /// An instruction that does not fall through, sometimes with values left under it.
    fn exit(&mut self, depth: u32) -> String {
        let under = if self.below(4) == 0 { self.value(I64, depth) } else { String::new() };
        let exit = match self.below(10) {
            0 => format!("{} return", self.value(I32, depth)),
            1 | 2 if self.has_tail_calls && !self.is_quiet => self.call("return_", depth),
            3 => format!("{} {} throw $tag1", self.value(I64, depth), self.value(Extern, depth)),
            4 if !self.is_quiet => {
                let callee = ["raise", "pause_and_raise", "never_returns"][self.below(3)];
                format!("{} call ${callee} unreachable", self.value(I32, depth))
            }
            5..=7 if let Some(index) = self.pick_label(|label| label.is_handler) => {
                format!("rethrow {}", self.labels[index].name)
            }
            5 if self.exceptions == Exceptions::Standard => {
                "local.get $exception br_on_null 0 throw_ref".into()
            }
            7 | 8 => {
                let targets =
                    [(); 3].map(|()| self.pick_label(|label| !label.is_loop && label.carries.is_none()));
                let names = targets.map(|index| self.labels[index.unwrap()].name.clone()).join(" ");
                format!("{} i32.const 3 i32.and br_table {names}", self.value(I32, depth))
            }
            _ => format!("{} throw $tag0", self.value(I32, depth)),
        };
        format!("{under} {exit}")
    }

    fn construct(&mut self, ty: Option<Type>, depth: u32) -> String {
        // A parameter stays under the statements, and is used after them.
        let param = (self.below(4) == 0).then(|| self.any_type());
        let argument = param.map_or(String::new(), |ty| self.value(ty, depth));
        let clause =
            |word, ty: Option<Type>| ty.map_or(String::new(), |ty| format!("({word} {})", ty.text()));
        let signature = clause("param", param) + &clause("result", ty);
        let arm = |this: &mut Self| match param {
            Some(param) => {
                format!("{} {} call $observe {}", this.statements(depth), param.to_i32(), this.arm(ty, 0))
            }
            None => this.arm(ty, depth),
        };
        let (opening, (label, inside)) = match self.below(7) {
            0 => ("block".into(), self.labelled(ty, false, |this| arm(this) + " end")),
            1 => {
                let again = |this: &mut Self| {
                    let (value, drop) = param.map_or((String::new(), ""), |ty| (this.value(ty, 1), "drop"));
                    format!(
                        "{} {value} {} call $has_fuel i32.and br_if 0 {drop} end",
                        arm(this),
                        this.condition(1)
                    )
                };
                ("loop".into(), self.labelled(param, true, again))
            }
            2 if param == ty => {
                (self.condition(depth) + " if", self.labelled(ty, false, |this| arm(this) + " end"))
            }
            2 | 3 => {
                let arms = |this: &mut Self| format!("{} else {} end", arm(this), arm(this));
                (self.condition(depth) + " if", self.labelled(ty, false, arms))
            }
            _ if self.exceptions == Exceptions::Standard => {
                let guarded = |this: &mut Self| {
                    let (catch, caught, handle) = [
                        ("catch $tag0", "i32", "call $observe"),
                        ("catch $tag1", "i64 externref", "local.set 2 local.set 1"),
                        ("catch_ref $tag0", "i32 exnref", "local.set $exception call $observe"),
                        ("catch_all_ref", "exnref", "local.set $exception"),
                        ("catch_all", "", ""),
                    ][this.below(5)];
                    let (body, handler, param) = (arm(this), this.arm(ty, depth), clause("param", param));
                    format!(
                        "block {param} (result {caught}) try_table {signature} ({catch} 0) {body} end br 1 end {handle} {handler} end"
                    )
                };
                ("block".into(), self.labelled(ty, false, guarded))
            }
            _ => ("try".into(), self.labelled(ty, false, |this| arm(this) + &this.handlers(ty, depth))),
        };
        format!("{argument} {opening} {label} {signature} {inside}")
    }

    /// The rest of a legacy `try`, whose label is the innermost.
    fn handlers(&mut self, ty: Option<Type>, depth: u32) -> String {
        if self.below(4) == 0 {
            return format!(" delegate {}", self.below(self.labels.len()));
        }
        let was_quiet = self.is_quiet;
        self.is_quiet |= self.exceptions == Exceptions::LegacyWithQuietHandlers;
        self.labels.last_mut().unwrap().is_handler = true;
        let mut text = String::new();
        for catch in ["catch $tag0 call $observe", "catch $tag1 local.set 2 local.set 1", "catch_all"] {
            if self.below(3) > 0 {
                text += &format!(" {catch} {}", self.arm(ty, depth));
            }
        }
        self.is_quiet = was_quiet;
        text + " end"
    }

    fn condition(&mut self, depth: u32) -> String {
        match self.below(4) {
            0 => format!("{} i32.const 1 i32.and", self.value(I32, depth)),
            1 => format!("{} i32.const 2 i32.and i32.eqz", self.value(I32, depth)),
            _ => {
                let ty = [I32, I64, F64][self.below(3)];
                let comparisons =
                    if ty == F64 { "eq ne lt ge" } else { "eq ne lt_s lt_u gt_s gt_u le_s le_u ge_s ge_u" };
                let comparisons: Vec<_> = comparisons.split(' ').collect();
                let comparison = comparisons[self.below(comparisons.len())];
                format!("{} {} {}.{comparison}", self.value(ty, depth), self.value(ty, 0), ty.text())
            }
        }
    }

    fn address(&mut self, depth: u32) -> String {
        self.value(I32, depth) + " i32.const 28 i32.and"
    }

    fn call(&mut self, prefix: &str, depth: u32) -> String {
        if self.below(3) == 0 {
            let argument = self.value(I32, depth);
            return match self.below(3) {
                0 => format!("{argument} {prefix}call $pause"),
                1 => format!("{argument} ref.func $pause {prefix}call_ref $pausing"),
                _ => format!(
                    "{argument} {} i32.const 6 i32.add {prefix}call_indirect (type $pausing)",
                    self.condition(depth)
                ),
            };
        }
        let arguments = [I32, I64, Extern].map(|ty| self.value(ty, depth)).join(" ");
        let function = self.below(FUNCTIONS);
        match self.below(3) {
            0 => format!("{arguments} {prefix}call $f{function}"),
            1 => format!("{arguments} ref.func $f{function} {prefix}call_ref $function"),
            _ => format!(
                "{arguments} {} i32.const {FUNCTIONS} i32.rem_u {prefix}call_indirect (type $function)",
                self.value(I32, depth)
            ),
        }
    }

    fn value(&mut self, ty: Type, depth: u32) -> String {
        let inner = depth.saturating_sub(1);
        let text = match (self.below(if depth == 0 { 4 } else { 16 }), ty) {
            (0, I32) => format!("i32.const {}", self.below(100)),
            (1, I32) => "global.get $global".into(),
            (0..=3, _) => format!("local.get {}", self.local(ty)),
            (4, _) => format!("{} local.tee {}", self.value(ty, inner), self.local(ty)),
            (5, _) => self.construct(Some(ty), inner),
            (6, _) => {
                let operands =
                    [self.value(ty, inner), self.value(ty, inner), self.condition(inner)].join(" ");
                format!("{operands} select (result {})", ty.text())
            }
            (7 | 8, I32 | I64) => {
                let operator = ["add", "sub", "xor"][self.below(3)];
                format!("{} {} {}.{operator}", self.value(ty, inner), self.value(ty, inner), ty.text())
            }
            (7, _) => format!("{} {}", self.value(ty, inner), self.statement(inner)),
            (8, Cell) if !self.is_quiet => self.value(Cell, inner) + " call $pausing_cell",
            (9, I32) => self.address(inner) + " i32.load",
            (10, I32) => {
                let other = self.any_type();
                format!("{} {}", self.value(other, inner), other.to_i32())
            }
            (11, I64) if !self.is_quiet => {
                format!(
                    "{} call $three {} local.set 2 call $observe",
                    self.value(I32, inner),
                    self.statement(inner)
                )
            }
            (11..=13, I32) if !self.is_quiet => self.value(I32, inner) + " call $pause",
            (14.., I32) if !self.is_quiet => self.call("", inner),
            _ => format!("{} {}", self.value(I32, inner), ty.of_i32()),
        };
        text + " "
    }
}
