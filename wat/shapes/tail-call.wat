;; A function that left by a tail call forwards the rewind.
(module
  (import "env" "pause" (func $pause (param i32) (result i32)))
  (memory 1)
  (func $callee (result i32) (call $pause (i32.const 1)))
  (func $f (result i32) (return_call $callee)))
