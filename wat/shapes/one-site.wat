;; One site needs no number.
(module
  (import "env" "pause" (func $pause (param i32) (result i32)))
  (memory 1)
  (func $f (param $x i32) (result i32)
    (i32.add (call $pause (i32.const 1)) (local.get $x))))
