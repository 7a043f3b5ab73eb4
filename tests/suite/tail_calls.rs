//! Tail calls that suspend stay in constant stack and constant buffer.

use crate::support::rig::HEADER;
use crate::support::rig::{Rig, START};

#[test]
fn a_million_tail_calls_of_each_kind() {
    let calls = [
        "(return_call $step (local.get $n))",
        "(return_call_indirect (type $step) (local.get $n) (i32.const 0))",
        "(return_call_ref $step (local.get $n) (ref.func $step))",
    ];
    for (call, export) in calls.into_iter().flat_map(|call| [(call, ""), (call, "(export \"table\")")]) {
        let mut rig = Rig::new(&format!(
            r#"(type $step (func (param i32) (result i32))) (table {export} funcref (elem $step))
               (func $step (export "run") (type $step) (param $n i32) (result i32)
                 (if (i32.eqz (local.get $n)) (then (return_call $pause (i32.const 41))))
                 (if (i32.eqz (i32.rem_u (local.get $n) (i32.const 1000))) (then (drop (call $pause (i32.const 0)))))
                 (local.set $n (i32.sub (local.get $n) (i32.const 1)))
                 {call})"#
        ));
        rig.use_buffer(HEADER, START, START + 2048);
        assert_eq!(rig.finish("run", &[1_000_000]), 42, "{call} {export}");
        assert_eq!(rig.store.data().arguments.len(), 2002);
    }
}
