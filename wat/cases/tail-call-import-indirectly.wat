;; An import is tail-called through a closed table, an open table and a reference.
;; expect: 63
(module
  (type $unary (func (param i32) (result i32)))
  (import "env" "pause" (func $pause (type $unary)))
  (memory (export "memory") 1)
  (table $closed funcref (elem $pause))
  (table $open (export "table") 2 funcref)
  (func $via_closed (type $unary)
    (return_call_indirect $closed (type $unary) (i32.mul (local.get 0) (i32.const 10)) (i32.const 0)))
  (func $via_open (type $unary)
    (table.set $open (i32.const 1) (ref.func $pause))
    (return_call_indirect $open (type $unary) (i32.mul (local.get 0) (i32.const 10)) (i32.const 1)))
  (func $via_reference (type $unary)
    (return_call_ref $unary (i32.mul (local.get 0) (i32.const 10)) (ref.func $pause)))
  (func (export "run") (result i32)
    (i32.add (call $via_closed (i32.const 1))
      (i32.add (call $via_open (i32.const 2)) (call $via_reference (i32.const 3))))))
