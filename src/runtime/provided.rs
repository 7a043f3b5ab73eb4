//! The functions that take the place of imports, and those that stand between the host and a `longjmp`.

use wasm_encoder::BlockType;

use super::{Definition, Type, control};
use crate::Context;
use crate::analyse::{Intrinsic, Role};
use crate::ir::Code;
use crate::layout::Fixed;

fn passing_arguments(context: &Context, function: u32) -> Code {
    let mut code = Code::with_locals(&[]);
    (0..context.input.signature(function).params.len() as u32)
        .for_each(|param| _ = code.sink().local_get(param));
    code
}

/// What takes the place of `import`, if anything does.
pub(crate) fn provided(context: &Context, import: u32) -> Option<Definition> {
    let Context { input, analysis, layout, .. } = context;
    let mut code = passing_arguments(context, import);
    let name = match analysis.roles[import as usize] {
        Role::Control(function) => {
            code.call(control(function));
            function.name()
        }
        Role::Intrinsic(intrinsic) => {
            match intrinsic {
                // Its calls have all been replaced.
                Intrinsic::Setjmp => _ = code.sink().unreachable(),
                Intrinsic::Longjmp => {
                    code.sink().local_get(1).i32_eqz().i32_or().global_set(layout.fixed(Fixed::JumpValue));
                    code.sink().global_set(layout.fixed(Fixed::JumpBuffer));
                }
                _ => _ = code.call_runtime(intrinsic.name()),
            }
            if intrinsic == Intrinsic::CoroutineSwitch && !analysis.jumps.is_empty() {
                refuse_jump(context, &mut code);
            }
            intrinsic.name()
        }
        _ => return None,
    };
    code.sink().end();
    Some(Definition {
        name: format!("call_{name}"),
        ty: Type::Existing(input.functions[import as usize]),
        code,
    })
}

/// What the host calls instead of a function that a jump might leave.
pub(super) fn entry(context: &Context, function: u32) -> Definition {
    let mut code = passing_arguments(context, function);
    code.sink().call(context.layout.function(function));
    refuse_jump(context, &mut code);
    code.sink().end();
    Definition {
        name: format!("entry_{function}"),
        ty: Type::Existing(context.input.functions[function as usize]),
        code,
    }
}

/// A jump that no frame has taken was meant for one that is gone, or is beyond the host or a coroutine.
fn refuse_jump(context: &Context, code: &mut Code) {
    let jump_value = context.layout.fixed(Fixed::JumpValue);
    code.sink().global_get(jump_value).if_(BlockType::Empty).i32_const(0).global_set(jump_value);
    code.call_runtime("trap_longjmp_to_returned_function").sink().end();
}
