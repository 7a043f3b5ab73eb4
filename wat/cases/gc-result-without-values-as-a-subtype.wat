;; $never unwinds by throwing, also where its caller expects a result that has values: after a tail
;; call, through a table, and through a reference.
;; expect: 129
(module
  (type $some (sub (func (param i32) (result anyref))))
  (type $none (sub $some (func (param i32) (result (ref none)))))
  (import "env" "pause" (func $pause (param i32) (result i32)))
  (memory (export "memory") 1)
  (table funcref (elem $never))
  (tag $done (param i32))
  (func $never (type $none)
    (throw $done (i32.add (call $pause (local.get 0)) (local.get 0))))
  (func $inner (param i32) (result eqref) (return_call $never (local.get 0)))
  (func $outer (param i32) (result anyref) (return_call $inner (local.get 0)))
  (func $through (param $way i32) (param $x i32) (result anyref)
    (if (i32.eqz (local.get $way)) (then (return (call $outer (local.get $x)))))
    (if (i32.eq (local.get $way) (i32.const 1))
      (then (return (call_indirect (type $some) (local.get $x) (i32.const 0)))))
    (call_ref $some (local.get $x) (ref.func $never)))
  (func $try (param $way i32) (result i32)
    (block $caught (result i32)
      (block $other
        (try_table (catch $done $caught) (catch_all $other)
          (drop (call $through (local.get $way) (i32.add (local.get $way) (i32.const 20))))))
      (i32.const -2)))
  (func (export "run") (result i32)
    (i32.add (call $try (i32.const 0)) (i32.add (call $try (i32.const 1)) (call $try (i32.const 2))))))
